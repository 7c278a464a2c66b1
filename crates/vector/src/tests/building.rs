//! What the writer accepts, and the bytes that it makes.

use tatami_runtime::ErrorKind;

use super::*;
use crate::simd::levels;

#[test]
fn threads_memory_and_instruction_sets_change_no_byte() {
    let rows = Topics::new(100).rows(5000);
    for metric in Metric::ALL {
        let expected = write(builder(metric), &rows);
        let settings = [(1, 0), (5, 1 << 30), (2, 3 << 20), (3, 1 << 30)];
        for (level, (threads, memory)) in levels().into_iter().cycle().zip(settings) {
            let resources = Resources { threads, memory, ..Resources::default() };
            let builder = IndexBuilder::new(VectorSpec::new("v", metric), &resources).with_simd(level);
            assert!(write(builder, &rows) == expected, "{metric}, {level:?}, {threads} threads, {memory} bytes");
        }
    }
}

#[test]
fn the_index_is_at_most_a_quarter_of_the_vectors() {
    for (dimensions, bits) in [(64, 4), (100, 4), (128, 6), (256, 7), (384, 7), (1536, 7)] {
        let rows: Rows = Topics::new(dimensions).queries(4000).into_iter().map(Some).collect();
        let index = build(Metric::Cosine, &rows);
        let description = index.describe();
        assert_eq!(description.bits, bits, "{dimensions}");
        assert!(index.bytes() <= 4000 * dimensions as u64, "{description:?}");
        let crate::IndexDescription { centroid_bytes, sign_bytes, refinement_bytes, row_bytes, .. } = description;
        assert_eq!(centroid_bytes + sign_bytes + refinement_bytes + row_bytes, index.bytes());
    }
}

#[test]
fn a_bad_vector_is_an_error_that_names_its_row() {
    for (metric, vector, cause) in [
        (Metric::Cosine, &[0.0, -0.0][..], "the vector is all zeros, and so has no cosine"),
        (Metric::Dot, &[1.0, f32::NAN], "the vector holds NaN, which is not a finite number"),
        (Metric::Cosine, &[f32::NEG_INFINITY, 1.0], "the vector holds -inf, which is not a finite number"),
        (Metric::L2, &[3e20, 0.0], "the vector's length is 3.0e20, and the limit is 1e15"),
        (Metric::L2, &[1.0, 2.0, 3.0], "the vector has 3 dimensions, not 2"),
    ] {
        let mut builder = builder(metric);
        builder.push(None).unwrap();
        builder.push(Some(&[1.0, 2.0])).unwrap();
        let error = builder.push(Some(vector)).unwrap_err();
        assert_eq!((error.kind(), error.message()), (ErrorKind::Input, format!("row 2, column \"v\": {cause}")));
    }
}

#[test]
fn an_index_of_any_few_rows_finds_them_all() {
    let resources = Resources::default();
    for metric in [Metric::Dot, Metric::L2] {
        let zeros = vec![Some(vec![0.0; 5]); 300];
        let of_topics = [0, 1, 2, 17, 101, 111, 112, 250].map(|count| Topics::new(5).rows(count));
        for rows in of_topics.into_iter().chain([vec![None; 70], zeros]) {
            let index = build(metric, &rows);
            for vector in [[0.0; 5], [1.0; 5]] {
                let query = Query::new(&vector, metric).unwrap();
                let search = Search::new(&query, &whole(&index), 300, &resources).unwrap();
                assert_eq!(search.plan(), Plan::Exact);
                assert_eq!(search.run().unwrap().neighbours.len(), rows.iter().flatten().count());
            }
            assert_eq!(index.rows() as usize, rows.len());
            damage::verify(&index, &rows).unwrap();
        }
    }
}

#[test]
fn the_head_keeps_the_settings() {
    let spec = VectorSpec { column: "bé".into(), metric: Metric::Dot, model: Some("all-MiniLM-L6-v2".into()) };
    let (mut head, body) = write(IndexBuilder::new(spec.clone(), &Resources::default()), &Topics::new(9).rows(20));
    head.extend(b"a later addition");
    let index = Index::open(Paged::from_bytes(&body).unwrap(), &head).unwrap();
    assert_eq!((index.spec(), index.dimensions(), index.describe().vectors), (&spec, 9, 18));
}

#[test]
fn a_cancelled_build_stops() {
    let resources = Resources::default();
    let mut builder = IndexBuilder::new(VectorSpec::new("v", Metric::L2), &resources);
    builder.push(Some(&[1.0])).unwrap();
    resources.cancel.cancel();
    assert_eq!(builder.finish(&mut Vec::new()).unwrap_err().kind(), ErrorKind::Cancelled);
}
