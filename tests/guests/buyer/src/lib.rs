//! Looks up a part's stock, and places the order that it is given.

use remit::{Value, json};

remit::agent!(run);

fn run(order: Value) -> remit::Result<Value> {
    let _: Value = tools::erp::get_stock::call(&json!({ "part": order["part"] }))?;
    let placed: Value = tools::erp::place_order::call(&order)?;
    Ok(json!({ "order": placed["id"] }))
}
