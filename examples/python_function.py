"""Has a small model write Python under Lark's own grammar: python examples/python_function.py

It needs the `lark` package, which has that grammar.
"""

import ast
from importlib.resources import files

import maskwright as mw
from maskwright.engine import Engine

PYTHON = files("lark").joinpath("grammars/python.lark").read_text("utf-8")
# A chat model ends its code with a fence. Without that way out, it goes on writing comments.
FUNCTION = mw.Grammar(PYTHON + '\nstart: "```python" _NEWLINE funcdef stmt* "```"')
TASKS = [
    "returns the n-th Fibonacci number",
    "checks whether a number is prime",
    "counts the vowels in a string",
    "returns the largest item of a list, using a loop",
    "computes the greatest common divisor of two numbers",
    "flattens a list of lists",
    "counts how often each word occurs in a text",
    "checks whether a string is a palindrome",
    "finds an item in a sorted list by binary search",
    "removes the duplicates from a list",
]

finished = parsed = 0
with Engine("HuggingFaceTB/SmolLM2-135M-Instruct") as engine:
    for task in TASKS:
        prompt = f"Write a Python function that {task}. Answer with the code only."
        output = engine.generate(prompt, FUNCTION, temperature=0, max_tokens=200)
        print(output.text)
        if output.finish_reason == "stop":
            finished += 1
            try:
                ast.parse(output.text.removeprefix("```python").removesuffix("```"))
                parsed += 1
            except SyntaxError as error:
                print(f"# Python is stricter than the grammar: {error}")

print(f"{finished} of {len(TASKS)} finished, and ast.parse takes {parsed} of those.")
