//! What is taken within a transaction counts against those who share it.

use remit_journal::Time;
use remit_store::load::Amount;

use crate::support::*;

#[test]
fn seats_count_at_once_and_are_taken_in_every_lane_or_in_none() {
    let home = Home::new("");
    block_on(async {
        let mut transaction = home.store().await.project("p").begin().await.unwrap();
        let both = [("wide".to_owned(), 4), ("narrow".to_owned(), 2)];
        let mut rooms = Vec::new();
        for (run, lanes) in [("a", &both[..]), ("b", &both), ("c", &both), ("d", &both[..1])] {
            rooms.push(transaction.take_seats(run, lanes).await.unwrap());
        }
        assert_eq!(rooms, [Some(1), Some(0), None, Some(1)]);
    });
}

#[test]
fn what_is_reserved_or_used_counts_at_once_in_its_own_tier() {
    let home = Home::new("");
    block_on(async {
        let mut transaction = home.store().await.project("p").begin().await.unwrap();
        let tokens = |tokens| Amount { runs: 1, tokens, usd: 0.0 };
        let mut seen = Vec::new();
        for (run, tier, used) in [("a", "gold", None), ("b", "tin", None), ("c", "gold", Some(5)), ("d", "gold", None)]
        {
            transaction.reserve(run, tier, tokens(100)).await.unwrap();
            if let Some(used) = used {
                transaction.add_use(tier, Time::now(), tokens(used)).await.unwrap();
            }
            seen.push(transaction.daily_use("gold").await.unwrap().map(|amount| amount.tokens));
        }
        assert_eq!(seen, [[0, 100], [0, 100], [5, 200], [5, 300]]);
    });
}
