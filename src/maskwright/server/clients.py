"""What each API key has to itself, so that no client can read what another has sent."""

from cryptography.fernet import Fernet, InvalidToken

from maskwright.server.store import ResponseStore


class Client:
    """Everyone who sends one key. A server without keys has one client."""

    def __init__(self, number: int, store: ResponseStore) -> None:
        self.number = number
        """The key's position among the server's keys, from 1. The log has this, never the key."""
        self.store = store
        # Random, and not derived from the API key, which the client could use to decrypt.
        self._cipher = Fernet(Fernet.generate_key())

    def cache_salt(self, own_salt: str | None) -> str:
        """A salt for the prefix cache that no other client can produce, whatever salt it sends."""
        return f"{self.number}:{own_salt or ''}"

    def encrypt(self, reasoning: str) -> str:
        """Reasoning in a form that the client can send back in its next turn, but not read."""
        return self._cipher.encrypt(reasoning.encode()).decode()

    def decrypt(self, token: str) -> str | None:
        """None unless this process encrypted it for this client."""
        try:
            return self._cipher.decrypt(token.encode()).decode()
        except InvalidToken:
            return None
