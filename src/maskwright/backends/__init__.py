"""The engines that turn a constraint into masks, behind one interface."""
