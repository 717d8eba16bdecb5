"""Everyday requests for a record or a function call, each with the schema of its answer."""

TEXT, WHOLE, NUMBER, FLAG = ({"type": name} for name in ("string", "integer", "number", "boolean"))


def record(**properties):
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def listed(item):
    return {"type": "array", "items": item, "maxItems": 4}


def extraction(text, **properties):
    return f"Extract the details from this text.\n\n{text}", record(**properties)


def call(text, name, /, **arguments):
    schema = record(name={"const": name}, arguments=record(**arguments))
    return f"Call the function for this request.\n\n{text}", schema


RECORDS = [
    extraction(
        "Ingrid Halvorsen, 44, works as a harbour pilot in Bergen.",
        full_name=TEXT,
        age=WHOLE,
        occupation=TEXT,
        city=TEXT,
    ),
    extraction(
        "Invoice 20817 from Brightwater Plumbing is for 340.50 euros, and is due on 2026-03-14.",
        invoice_number=TEXT,
        supplier=TEXT,
        total=NUMBER,
        currency={"enum": ["EUR", "USD", "GBP"]},
        due_date={"type": "string", "format": "date"},
    ),
    extraction(
        "Please send 3 desk lamps, 12 notebooks and 2 office chairs to Tomasz Wrona.",
        recipient=TEXT,
        items=listed(record(product=TEXT, quantity=WHOLE)),
    ),
    extraction(
        "The headphones sound wonderful, but the battery died after a week and support was slow.",
        sentiment={"enum": ["positive", "mixed", "negative"]},
        complaints=listed(TEXT),
        summary=TEXT,
        would_buy_again=FLAG,
    ),
]

CALLS = [
    call(
        "What will the weather be in Valparaiso over the next 5 days, in celsius?",
        "get_forecast",
        location=TEXT,
        days=WHOLE,
        unit={"enum": ["celsius", "fahrenheit"]},
    ),
    call(
        "Find me a flight from Lisbon to Nairobi for 2 adults, in economy.",
        "search_flights",
        origin=TEXT,
        destination=TEXT,
        passengers=WHOLE,
        cabin={"enum": ["economy", "business", "first"]},
    ),
    call(
        "What do I pay each month on a loan of 18000 at 4.5 percent over 6 years?",
        "monthly_payment",
        principal=NUMBER,
        annual_rate=NUMBER,
        years=WHOLE,
    ),
    call(
        "Tell priya@example.org that the design review has moved to Thursday.",
        "send_email",
        to=TEXT,
        subject=TEXT,
        body=TEXT,
    ),
]
