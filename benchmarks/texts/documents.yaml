# Invented documents for benchmarks/extraction.py. A model wrote and labelled them.
# A form gives each field's type, with a description after a colon. Every field is optional.
forms:
  Receipt:
    shop: string
    address: string
    phone: string
    date: date
    total: number
    cashier: string
    iban: string
    customer_email: string
    tip: number
    payment_method: [cash, card, voucher]
    items: [{name: string, price: number}]
  Invoice:
    invoice_number: string
    vendor: "string: who sends the invoice"
    customer: "string: who has to pay"
    issue_date: date
    due_date: date
    purchase_order: string
    iban: string
    discount: number
    tax: number
    total: number
    currency: [USD, EUR, GBP]
    lines: [{description: string, quantity: integer, amount: number}]
  Booking:
    guest_name: string
    phone: string
    company: string
    arrival: date
    nights: integer
    room_type: string
    loyalty_number: string
    needs_parking: boolean
    brings_pet: boolean
    request: [new booking, change, cancellation]
  Contract:
    landlord: string
    tenant: string
    guarantor: string
    property_address: string
    start_date: date
    monthly_rent: number
    deposit: number
    late_fee: number
    notice_days: integer
    governing_law: string
    pets_allowed: boolean
documents:
- form: Receipt
  text: |
    GREENLEAF GROCER SDN BHD
    NO 18, JALAN MERANTI 3,
    TAMAN SRI PUTRA,
    81200 JOHOR BAHRU
    TEL: 07-556 2210
    TAX INVOICE
    DATE: 23/02/2018    TIME: 18:42
    CASHIER: AMINAH
    JASMINE RICE 5KG        28.90
    COOKING OIL 2L          11.50
    EGGS GRADE A             4.80
    SUBTOTAL                45.20
    GST 6%                   2.71
    ROUNDING                -0.01
    TOTAL                   47.90
    CASH                    50.00
    CHANGE                   2.10
    THANK YOU, PLEASE COME AGAIN
  answer:
    shop: GREENLEAF GROCER SDN BHD
    address: NO 18, JALAN MERANTI 3, TAMAN SRI PUTRA, 81200 JOHOR BAHRU
    phone: 07-556 2210
    date: "2018-02-23"
    total: 47.9
    cashier: AMINAH
    payment_method: cash
    items:
    - {name: JASMINE RICE 5KG, price: 28.9}
    - {name: COOKING OIL 2L, price: 11.5}
    - {name: EGGS GRADE A, price: 4.8}
- form: Receipt
  text: |
    The Copper Kettle
    412 Alder Street
    Portland, OR 97204

    Table 7    Guests 2
    Mar 14, 2025  7:58 PM

    Mushroom risotto     $21.00
    Grilled trout        $27.50
    Lemon tart            $9.00
    Espresso              $3.75

    Subtotal             $61.25
    Tip                  $12.00
    Amount charged       $73.25
    VISA ****4417
  answer:
    shop: The Copper Kettle
    address: 412 Alder Street Portland, OR 97204
    date: "2025-03-14"
    total: 73.25
    tip: 12
    payment_method: card
    items:
    - {name: Mushroom risotto, price: 21}
    - {name: Grilled trout, price: 27.5}
    - {name: Lemon tart, price: 9}
    - {name: Espresso, price: 3.75}
- form: Invoice
  text: |
    Northwind Signs Inc.
    88 Foundry Road, Dayton, OH 45402

    INVOICE NW-20931
    Issued: 3 March 2026
    Payment due: 2 April 2026

    Bill to:
    Bluebird Dental Group
    1500 Lakeview Ave, Columbus, OH

    Description              Qty   Unit price   Amount
    Illuminated wall sign    1     $1,250.00    $1,250.00
    Door decals              4     $35.00       $140.00
    Installation             3     $80.00       $240.00

    Subtotal                                    $1,630.00
    Sales tax (7.5%)                            $122.25
    Total due                                   $1,752.25
  answer:
    invoice_number: NW-20931
    vendor: Northwind Signs Inc.
    customer: Bluebird Dental Group
    issue_date: "2026-03-03"
    due_date: "2026-04-02"
    tax: 122.25
    total: 1752.25
    currency: USD
    lines:
    - {description: Illuminated wall sign, quantity: 1, amount: 1250}
    - {description: Door decals, quantity: 4, amount: 140}
    - {description: Installation, quantity: 3, amount: 240}
- form: Invoice
  text: |
    Keller Holzbau GmbH, Sägeweg 5, 79117 Freiburg

    Frau Dr. Anke Brandt
    Lindenallee 22
    79100 Freiburg

    Rechnung Nr. 2025-0417
    Rechnungsdatum: 17.06.2025

    2 x Eichenregal            1.840,00 €
    1 x Lieferung und Montage    260,00 €

    Nettobetrag                2.100,00 €
    MwSt. 19 %                   399,00 €
    Gesamtbetrag               2.499,00 €

    IBAN: DE44 5001 0517 5407 3249 31
  answer:
    invoice_number: 2025-0417
    vendor: Keller Holzbau GmbH
    customer: Dr. Anke Brandt
    issue_date: "2025-06-17"
    iban: DE44 5001 0517 5407 3249 31
    tax: 399
    total: 2499
    currency: EUR
    lines:
    - {description: Eichenregal, quantity: 2, amount: 1840}
    - {description: Lieferung und Montage, quantity: 1, amount: 260}
- form: Booking
  text: |
    From: priya.nair@example.com
    Subject: Room in September

    Hello,

    I would like to reserve a twin room for three nights, arriving on 12 September 2026.
    We are driving up, so we will need a space in your car park.

    Best wishes,
    Priya Nair
    +44 7700 900412
  answer:
    guest_name: Priya Nair
    phone: +44 7700 900412
    arrival: "2026-09-12"
    nights: 3
    room_type: twin room
    needs_parking: true
    request: new booking
- form: Booking
  text: |
    Hi team,

    Sorry for the short notice, but our conference has been called off and I have to cancel
    my stay from November 4, 2026. My rewards number is GX-77120.
    Could you confirm that there is no charge?

    Tomas Lindqvist
    Senior Engineer, Polar Robotics AB
  answer:
    guest_name: Tomas Lindqvist
    company: Polar Robotics AB
    arrival: "2026-11-04"
    loyalty_number: GX-77120
    request: cancellation
- form: Contract
  text: |
    RESIDENTIAL LEASE AGREEMENT

    This Agreement is made on January 20, 2026 between Maple Court Properties LLC (the
    "Landlord") and Daniel Okafor (the "Tenant").

    1. Premises. The Landlord lets to the Tenant the apartment at 27 Birch Lane, Apt 3B,
    Madison, Wisconsin.
    2. Term. The lease begins on February 1, 2026 and runs for twelve months.
    3. Rent. The Tenant shall pay $1,450.00 per month, in advance.
    4. Security deposit. On signing, the Tenant shall pay a deposit of $2,175.00.
    5. Animals. No pets of any kind may be kept on the premises.
    6. Termination. Either party may end this Agreement with 60 days' written notice.
    7. This Agreement is governed by the laws of the State of Wisconsin.
  answer:
    landlord: Maple Court Properties LLC
    tenant: Daniel Okafor
    property_address: 27 Birch Lane, Apt 3B, Madison, Wisconsin
    start_date: "2026-02-01"
    monthly_rent: 1450
    deposit: 2175
    notice_days: 60
    governing_law: State of Wisconsin
    pets_allowed: false
- form: Contract
  text: |
    Tenancy agreement

    Owner:      Mrs Helen Ashworth
    Occupier:   Mr Yusuf Demir
    Guarantor:  Mr Kemal Demir

    The Owner lets the house known as 9 Canal Walk, Leeds LS11 5PS to the Occupier from
    1 July 2025 at a rent of £925 per calendar month. Rent that is more than 14 days overdue
    incurs a charge of £30. The Occupier shall keep the garden tidy, and shall not
    sublet any part of the house.
  answer:
    landlord: Mrs Helen Ashworth
    tenant: Mr Yusuf Demir
    guarantor: Mr Kemal Demir
    property_address: 9 Canal Walk, Leeds LS11 5PS
    start_date: "2025-07-01"
    monthly_rent: 925
    late_fee: 30
