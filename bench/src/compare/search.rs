//! Indexing and queries, beside tantivy.

use std::path::Path;

use tatami::arrow::array::{AsArray, RecordBatch};
use tatami::{IndexSpec, Resources};
use tatami_bench::peer::{Tantivy, text_columns};
use tatami_bench::{Result, timed};

use crate::queries;
use crate::report::{heading, line, megabytes};

const PASSES: usize = 3;

pub fn compare(
    batches: &[RecordBatch],
    spec: &IndexSpec,
    per_class: usize,
    folder: &Path,
    random: &mut fastrand::Rng,
) -> Result<()> {
    let text = batches.iter().map(|batch| text_columns(batch, spec)).collect::<Result<Vec<_>>>()?;
    let (theirs, ours) = (folder.join("tantivy"), folder.join("rows.tatami"));
    heading(&format!("Index of {spec}"), "tantivy");
    let columns_size = megabytes(&ours)?;
    let (tantivy, their_seconds) = timed(|| Tantivy::build(&text, spec, &theirs))?;
    let (_, our_seconds) = timed(|| Ok(tatami::index(&tatami::open(&ours)?, &spec.clone().into())?))?;
    line("build, s", their_seconds, our_seconds);
    line("size, MB", megabytes(&theirs)?, megabytes(&ours)? - columns_size);

    let dataset = tatami::open(&ours)?.with_resources(Resources { threads: 1, ..Resources::default() });
    let texts: Vec<&str> = text.iter().flatten().flat_map(|column| column.as_string_view().iter().flatten()).collect();
    let classes = queries::draw(&texts, per_class, random);

    for k in [Some(10), Some(1000), None] {
        heading(&format!("{}, mean µs on one core", k.map_or("Count".to_owned(), |k| format!("Top {k}"))), "tantivy");
        let ask_theirs = |query: &str| tantivy.ask(query, k);
        let ask_ours = |query: &str| -> Result<usize> {
            let search = dataset.search(query);
            Ok(if let Some(k) = k { search.hits(k)?.len() } else { search.count()? as usize })
        };
        for (name, queries) in &classes {
            let mut best = [f64::INFINITY; 2];
            let mut found = [0; 2];
            for _ in 0..PASSES {
                for (engine, ask) in [&ask_theirs as &dyn Fn(&str) -> _, &ask_ours].into_iter().enumerate() {
                    let (rows, seconds) = timed(|| queries.iter().map(|query| ask(query)).sum::<Result<usize>>())?;
                    (found[engine], best[engine]) = (rows, best[engine].min(seconds * 1e6 / queries.len() as f64));
                }
            }
            // The analysers differ a little outside ASCII. A wide gap would make the times incomparable.
            let differs = found[0].abs_diff(found[1]) > found[0] / 20;
            line(&if differs { format!("{name} (other matches)") } else { name.to_string() }, best[0], best[1]);
        }
    }
    Ok(())
}
