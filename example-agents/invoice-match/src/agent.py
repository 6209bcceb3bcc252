"""Holds each invoice against what was ordered and what has come."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import remit
from remit import files, tools


@dataclass
class Input:
    file: str = "invoices.csv"
    tolerance_percent: int = 2


@dataclass
class Invoice:
    number: str
    order: str
    supplier: str
    quantity: int
    unit_cents: Decimal


def read(path: str) -> list[Invoice]:
    rows = csv.DictReader(io.StringIO(files.workspace.read_text(path), newline=""), restval="")
    try:
        invoices = []
        for row in rows:
            number, order, supplier = (row[column].strip() for column in ("invoice", "order", "supplier"))
            invoices.append(Invoice(number, order, supplier, int(row["quantity"]), Decimal(row["unit_price"]) * 100))
            if invoices[-1].quantity <= 0 or invoices[-1].unit_cents < 0:
                raise ValueError
        return invoices
    except KeyError as column:
        raise remit.Blocked("input_invalid", f"{path} has no column {column}") from None
    except (ValueError, ArithmeticError):
        raise remit.Blocked("input_invalid", f"{path}:{rows.line_num}: the quantity or the price is wrong") from None


def run(input: Input) -> dict[str, object]:
    invoices = read(input.file)
    # Every order is asked for before the first wait, so the calls run together.
    orders = {id: tools.erp.get_order.start({"id": id}) for id in dict.fromkeys(each.order for each in invoices)}
    copies = Counter((each.supplier.casefold(), each.number) for each in invoices)
    billed: Counter[str] = Counter()

    def problem(invoice: Invoice) -> str | None:
        try:
            order = orders[invoice.order].wait()
        except remit.Failure as failure:
            if failure.code == "http_404":
                return "there is no such order"
            raise
        if copies[invoice.supplier.casefold(), invoice.number] > 1:
            return "it is in the file more than once"
        if invoice.supplier.casefold() != order["supplier"].casefold():
            return f"the order went to {order['supplier']}"
        if invoice.unit_cents * 100 > order["unit_cents"] * (100 + input.tolerance_percent):
            return f"the order's price is {order['unit_cents'] / 100:.2f}"
        if billed[invoice.order] + invoice.quantity > order["received"]:
            return f"only {order['received'] - billed[invoice.order]} have come and are not yet billed"
        billed[invoice.order] += invoice.quantity
        return None

    verdicts = [(invoice.number, problem(invoice)) for invoice in invoices]
    return {
        "pay": [number for number, why in verdicts if not why],
        "hold": [{"invoice": number, "why": why} for number, why in verdicts if why],
    }
