"""A small ERP on loopback. It prints its address, and places one order for each idempotency key."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

DELIVERIES = {
    "d-1": {"part": "bearing", "quantity": 100, "unit_cents": 1200, "days_away": 9, "days_of_stock": 4},
    "d-2": {"part": "bearing", "quantity": 600, "unit_cents": 1200, "days_away": 12, "days_of_stock": 3},
}
OFFERS = [
    {"supplier": "supplier-a", "unit_cents": 1250, "days": 8, "punctuality": 0.9},
    {"supplier": "supplier-b", "unit_cents": 1500, "days": 2, "punctuality": 0.97},
]
ORDERS: dict[str, dict[str, object]] = {}


class Erp(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        pages: dict[str, object] = {"/offers/bearing": OFFERS, "/orders": list(ORDERS.values())}
        self.reply(pages.get(self.path, DELIVERIES.get(self.path.removeprefix("/deliveries/"))))

    def do_POST(self) -> None:
        order = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.reply(ORDERS.setdefault(self.headers["idempotency-key"], {"order": f"PO-{1001 + len(ORDERS)}", **order}))

    def reply(self, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(404 if value is None else 200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Erp)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
