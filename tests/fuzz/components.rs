//! No component makes admission or the host panic, and one that is admitted ends in an outcome.

use std::sync::Arc;

use remit_build::Package;
use remit_journal::Outcome;
use remit_runtime::{Discard, Engine, EngineOptions, Task, Terms};

use super::grants::real_imports;
use super::*;

fn limits() -> Terms {
    let ceilings = json!({ "fuel_budget": 200_000, "memory_budget_mb": 4, "latency_budget_ms": 5000 });
    Terms { ceilings: serde_json::from_value(ceilings).unwrap(), ..Terms::default() }
}

fn engine() -> Engine {
    Engine::new(&EngineOptions { sandboxes: 1, ..Default::default() }).unwrap()
}

/// Runs `component` if it is admitted, and says whether it was.
fn try_out(engine: &Engine, component: Vec<u8>) -> bool {
    let Ok(package) = Package::read(component) else { return false };
    let Ok(agent) = engine.admit(&package, &limits()) else { return false };
    let ungranted =
        real_imports(package.bytes()).into_iter().find(|name| package.agent().imports().all(|own| own != name));
    assert_eq!(ungranted, None);
    let task = Task { input: "{}".into(), context: "{}".into(), ..Task::new("".into(), "".into(), Arc::new(Discard)) };
    let outcome = block_on(Arc::new(agent).run(task)).unwrap().ending.outcome;
    assert!(![Outcome::Running, Outcome::Waiting].contains(&outcome));
    true
}

#[test]
fn a_damaged_component_is_refused_or_imports_only_its_grants() {
    let component = wat_agent(json!({ "files": { "working": "write" } }), "(table 1 funcref)", "");
    let (engine, code) = (engine(), Package::read(component.clone()).unwrap().code().len());
    trials(300, |dice| {
        let mut damaged = component.clone();
        // Most damage moves the sections that follow it, so half of the rounds keep the length.
        match dice.one_in(2) {
            true => damaged = dice.damaged(&component),
            false => damaged[dice.below(code)] ^= 1 << dice.below(8),
        }
        try_out(&engine, damaged)
    });
}

#[test]
fn generated_code_is_refused_or_ends_in_an_outcome() {
    let engine = engine();
    trials(30, |dice| {
        let number = |dice: &mut Dice| dice.pick(&[0, 1, 4, 64, 1000, 65_535, 200_000]);
        let fields = dice.several(4, |dice| match dice.below(3) {
            0 => format!("(memory {})", number(dice).min(65_536)),
            1 => format!("(table {} funcref)", number(dice)),
            _ => format!("(data (memory $main) (i32.const {}) \"\\ff\\ff\\ff\")", number(dice)),
        });
        let step = |dice: &mut Dice| match dice.below(8) {
            0 => "(loop (br 0))".into(),
            1 => "(call $down)".into(),
            2 => format!("(drop (memory.grow $main (i32.const {})))", number(dice)),
            3 => format!("(drop (i32.div_u (i32.const 1) (i32.const {})))", number(dice)),
            4 => format!("(memory.fill $main (i32.const 0) (i32.const 255) (i32.const {}))", number(dice)),
            // This is where the host looks for the result.
            _ => format!("(i32.store $main (i32.const {}) (i32.const {}))", 16 + 4 * dice.below(8), number(dice) - 1),
        };
        let start = dice.some(4, [()]).iter().map(|()| step(dice)).collect::<String>();
        let fields = format!("{} (func $down call $down) (func $start {start}) (start $start)", fields.concat());
        try_out(&engine, wat_agent(json!({}), &fields, &dice.several(3, step).concat()))
    });
}
