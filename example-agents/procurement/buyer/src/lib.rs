//! Places the order that it is given. The guard, and perhaps a person, decide whether it may.

use remit::{Value, json};
use serde::Deserialize;

remit::agent!(run);

#[derive(Deserialize)]
struct Purchase {
    part: String,
    quantity: u64,
    supplier: String,
    amount_cents: u64,
}

fn run(Purchase { part, quantity, supplier, amount_cents }: Purchase) -> remit::Result<Value> {
    let order = json!({ "part": part, "quantity": quantity, "counterparty": supplier, "amount_cents": amount_cents });
    Ok(tools::erp::place_order::call(&order)?)
}
