//! Vector indexes, against the nearest rows that comparing every vector found.

use tatami::{Metric, Resources};
use tatami_vector::{Query, Search, Segment};

use super::{Case, cases};

const K: usize = 5;

#[derive(serde::Deserialize)]
pub struct Nearest {
    column: String,
    vector: Vec<f32>,
    /// Far more than `K`, so that it has every row that the codes could mistake for one of those.
    top: Vec<(u64, f32)>,
}

#[test]
fn exact_searches_give_the_nearest_rows() {
    for case in cases() {
        for Nearest { column, vector, top } in &case.nearest {
            let hits = case.open().search("").near(vector.clone()).vector(column).exact().hits(K).unwrap();
            assert_eq!(hits.len(), K);
            for (hit, &(row, score)) in hits.iter().zip(top) {
                assert!(hit.row == row && (hit.score / score - 1.0).abs() < 1e-4, "{column}: {hit:?}");
            }
        }
    }
}

/// A search of a dataset would scan files as small as these, and read no code.
#[test]
fn the_codes_give_scores_as_exact_as_their_bits_allow() {
    let resources = Resources::default();
    for case in cases().into_iter().filter(Case::is_file) {
        for Nearest { column, vector, top } in &case.nearest {
            let dataset = case.open();
            let index = dataset.fragments()[0].vector_index(column).unwrap().unwrap();
            let query = Query::new(vector, index.spec().metric).unwrap();
            let segments = [Segment { index, first_row: 0, allowed: None }];
            let found = Search::new(&query, &segments, K, &resources).unwrap().run().unwrap().neighbours;

            // RaBitQ's error is a share of the lengths of the two vectors, and a query is as long as a row.
            let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
            let scale = match index.spec().metric {
                Metric::Cosine => 1.0,
                Metric::Dot => length * length,
                Metric::L2 => length,
            };
            let error = 6.0 * scale / (1 << index.describe().bits) as f32 / (vector.len() as f32).sqrt();
            for (hit, &(_, best)) in found[..K].iter().zip(top) {
                let &(_, score) = top.iter().find(|&&(row, _)| row == hit.row).unwrap();
                assert!(
                    (hit.score - score).abs() < error && best - score < 2.0 * error,
                    "{column}: {hit:?}, not {score}"
                );
            }
        }
    }
}
