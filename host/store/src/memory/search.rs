//! Ranked search within one scope: full text, vectors, and the two fused.

use anyhow::Result;
use remit_journal::Time;

use super::recall::Reach;
use super::record::Memory;
use super::terms;

/// How little it matters to be first rather than second, in reciprocal rank fusion.
const FUSION_DAMPING: f64 = 60.0;
/// Each ranking is read at least this deep, so that what both find fairly good can come out first.
const FUSION_DEPTH: u32 = 50;

/// The record of a `hit`. Its index row is asked for too, since a term is only half as long as a lookup.
macro_rules! its_record {
    () => {
        "memories WHERE seq = hit.place / 4 AND project || '' = $1 AND expires_at > $4 \
        AND EXISTS (SELECT 1 FROM memory_index AS found WHERE lookup = $2 AND found.at = memories.at AND record = seq)"
    };
}

/// Each join keeps the order of its left side, so only the best matches' records are read.
const BY_TEXT_ON_SQLITE: &str = concat!(
    "SELECT memories.* FROM (SELECT rowid AS place FROM memory_terms WHERE memory_terms MATCH $3 \
    ORDER BY bm25(memory_terms), 1 DESC LIMIT -1) AS hit CROSS JOIN ",
    its_record!(),
    " LIMIT $5"
);
const BY_TEXT_ON_POSTGRES: &str = concat!(
    "SELECT memories.* FROM (SELECT rowid AS place, ts_rank(terms, CAST($3 AS tsquery), 1) AS rank FROM memory_terms \
    WHERE terms @@ CAST($3 AS tsquery) ORDER BY 2 DESC, 1 DESC) AS hit CROSS JOIN LATERAL (SELECT * FROM ",
    its_record!(),
    " OFFSET 0) AS memories ORDER BY rank DESC, place DESC LIMIT $5"
);

/// Exact, and over this scope's vectors alone, so a small scope gets its full share of results.
macro_rules! by_vector {
    ($distance:literal) => {
        concat!(
            "SELECT memories.* FROM memory_index AS found CROSS JOIN memory_vectors AS vectors CROSS JOIN memories \
            WHERE lookup = $2 AND vectors.record = found.record AND model = $6 AND seq = found.record \
            AND project || '' = $1 AND expires_at > $4 ORDER BY ",
            $distance,
            ", seq DESC LIMIT $5"
        )
    };
}

impl Reach<'_> {
    /// The best matches for `text`, and for its `vector` if it has one: a model's name and JSON numbers.
    pub async fn search(&self, text: &str, vector: Option<(&str, &str)>, limit: u32) -> Result<Vec<Memory>> {
        let (project, depth) = (self.project, if vector.is_some() { limit.max(FUSION_DEPTH) } else { limit });
        let ranking = |query, sought: &str| {
            project.query(query).bind(self.scope.lookup(&[self.tier])).bind(sought).bind(Time::now()).bind(depth)
        };
        let terms: Vec<_> = terms::of_query(text).iter().map(|word| terms::term(self.scope, self.tier, word)).collect();
        let (query, either) = project.pick((BY_TEXT_ON_SQLITE, " OR "), (BY_TEXT_ON_POSTGRES, " | "));
        let by_text =
            if terms.is_empty() { Vec::new() } else { ranking(query, &terms.join(either)).map(Memory::read).await? };
        let Some((model, numbers)) = vector else { return Ok(by_text) };

        let query = project.pick(
            by_vector!("vec_distance_cosine(embedding, vec_f32($3))"),
            by_vector!("embedding <=> CAST($3 AS vector)"),
        );
        Ok(fuse([ranking(query, numbers).bind(model).map(Memory::read).await?, by_text], limit))
    }
}

fn fuse(rankings: [Vec<Memory>; 2], limit: u32) -> Vec<Memory> {
    let mut scored: Vec<(f64, Memory)> = Vec::new();
    for (rank, memory) in rankings.into_iter().flat_map(|ranking| (1..).zip(ranking)) {
        let score = 1.0 / (FUSION_DAMPING + f64::from(rank));
        match scored.iter_mut().find(|(_, known)| known.seq == memory.seq) {
            Some((sum, _)) => *sum += score,
            None => scored.push((score, memory)),
        }
    }
    scored.sort_by(|(left, _), (right, _)| right.total_cmp(left));
    scored.into_iter().take(limit as usize).map(|(_, memory)| memory).collect()
}
