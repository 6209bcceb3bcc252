//! Recommends a supplier for a part whose delivery is late.

use remit::{Reason, Value, json};
use serde::Deserialize;

remit::agent!(run);

#[derive(Deserialize)]
struct Delivery {
    part: String,
    quantity: i64,
    unit_cents: i64,
    days_of_stock: u32,
}

#[derive(Deserialize)]
struct Offer {
    supplier: String,
    unit_cents: i64,
    days: u32,
    /// The share of its deliveries that have come on time.
    punctuality: f64,
}

fn run(late: Delivery) -> remit::Result<Value> {
    let offers: Vec<Offer> = tools::erp::list_offers::call(&json!({ "part": late.part }))?;
    let in_time = offers.into_iter().filter(|offer| offer.days <= late.days_of_stock);
    let best = in_time.min_by_key(|offer| offer.unit_cents);
    let best = best.ok_or_else(|| remit::blocked(Reason::PreconditionFailed, "no supplier can deliver in time"))?;
    remit::set_confidence(best.punctuality);
    Ok(json!({
        "part": late.part,
        "quantity": late.quantity,
        "supplier": best.supplier,
        "amount_cents": best.unit_cents * late.quantity,
        "extra_cents": (best.unit_cents - late.unit_cents) * late.quantity,
    }))
}
