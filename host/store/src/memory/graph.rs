//! Walks the edges of one scope.

use std::collections::HashMap;

use anyhow::Result;

use super::recall::Reach;
use super::record::Memory;

/// The most edges that the search for one path reads.
const MAX_EDGES: u32 = 10_000;

/// Which end of an edge a node is at.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// Its source.
    From,
    /// Its target.
    To,
}

impl Reach<'_> {
    /// The edges of `node`, the latest first.
    pub async fn neighbours(
        &self,
        node: &str,
        relation: Option<&str>,
        ways: &[Way],
        limit: u32,
    ) -> Result<Vec<Memory>> {
        let mut edges = Vec::new();
        for way in ways {
            let names: Vec<&str> =
                [if *way == Way::From { "from" } else { "to" }, node].into_iter().chain(relation).collect();
            edges.extend(self.latest(&names, limit).await?);
        }
        edges.sort_by_key(|edge| std::cmp::Reverse((edge.at, edge.seq)));
        edges.dedup_by_key(|edge| edge.seq);
        edges.truncate(limit as usize);
        Ok(edges)
    }

    /// A shortest path, which is empty where there is none. `None` where too many edges lie within `max_hops` to tell.
    pub async fn path(
        &self,
        [source, target]: [&str; 2],
        relation: Option<&str>,
        ways: &[Way],
        max_hops: u32,
    ) -> Result<Option<Vec<Memory>>> {
        // Each node that has been reached, with the node and the edge that it was reached by.
        let mut reached: HashMap<String, (String, Memory)> = HashMap::new();
        let (mut frontier, mut left) = (vec![source.to_owned()], MAX_EDGES);
        for _ in 0..max_hops {
            for node in std::mem::take(&mut frontier) {
                let edges = self.neighbours(&node, relation, ways, left).await?;
                left -= edges.len() as u32;
                for edge in edges {
                    let ends = edge.key.iter().chain(edge.edge.iter().map(|(_, target)| target));
                    let mut new = ends.filter(|end| *end != source && !reached.contains_key(*end));
                    if let Some(next) = new.next().cloned() {
                        reached.insert(frontier.push_mut(next).clone(), (node.clone(), edge));
                    }
                }
                if reached.contains_key(target) {
                    let steps = std::iter::successors(reached.get(target), |(before, _)| reached.get(before));
                    return Ok(Some(
                        steps.map(|(_, edge)| edge.clone()).collect::<Vec<_>>().into_iter().rev().collect(),
                    ));
                } else if left == 0 {
                    return Ok(None);
                }
            }
        }
        Ok(Some(Vec::new()))
    }
}
