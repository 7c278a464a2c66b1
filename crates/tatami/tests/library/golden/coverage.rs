//! Whatever can be stored is in some golden file. When one of these fails, add a set: never change a released one.

use std::collections::{BTreeSet, HashSet};
use std::mem::discriminant;

use serde::de::DeserializeOwned;
use tatami::Compression;
use tatami::arrow::datatypes::DataType;
use tatami::collection::Operation;
use tatami_codec::ChunkDecoder;
use tatami_file::{Description, Reader, RegionKind};

use super::{Case, cases, collection, in_project, released};

fn files() -> impl Iterator<Item = (Reader, Description)> {
    cases().into_iter().filter(Case::is_file).map(|case| {
        let reader = Reader::open(case.location().open().unwrap()).unwrap();
        (reader.clone(), reader.describe(tatami_dataset::is_index).unwrap())
    })
}

/// The ids and names in a table of the encodings' page.
fn documented(heading: &str) -> Vec<(u8, String)> {
    let page = std::fs::read_to_string(in_project("docs/encodings.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let row = |line: &str| {
        let mut cells = line.split('|').skip(1).map(|cell| cell.trim_matches([' ', '`']));
        Some((cells.next()?.parse().ok()?, cells.next()?.to_owned()))
    };
    section.lines().filter_map(row).collect()
}

/// Every variant of an enum without fields.
fn variants<T: DeserializeOwned>() -> impl Iterator<Item = T> {
    (0..128).map_while(|number| postcard::from_bytes(&[number]).ok())
}

#[test]
fn every_encoding_is_documented_and_held() {
    // The bytes of a shared piece that come before the id of the first encoding.
    for (heading, data_type, before) in [("Numbers", DataType::Int64, &[0, 1][..]), ("Strings", DataType::Utf8, &[0])] {
        let (ids, names): (Vec<u8>, Vec<String>) = documented(heading).into_iter().unzip();
        let is_known = |id: &u8| {
            let refusal = ChunkDecoder::new(&data_type, &[before, &[*id]].concat(), 1).err();
            refusal.is_none_or(|error| !error.message().contains(&format!("encoding {id}")))
        };
        assert_eq!((0..=u8::MAX).filter(is_known).collect::<Vec<_>>(), ids, "{heading}");

        let mut held = BTreeSet::new();
        for (reader, file) in files() {
            for (field, column) in reader.schema().fields().iter().zip(file.columns) {
                match (field.data_type(), heading) {
                    (DataType::Int64 | DataType::Float64, "Numbers") => held.extend(column.encodings),
                    (DataType::Utf8 | DataType::Binary, "Strings") => {
                        let values = column.trials.iter().filter(|trial| trial.stream == "values");
                        held.extend(values.map(|trial| trial.winner.split('(').next().unwrap().to_owned()));
                    }
                    _ => {}
                }
            }
        }
        assert_eq!(names.iter().find(|name| !held.contains(*name)), None, "{heading}");
    }
}

#[test]
fn every_region_is_held_under_every_preset() {
    use RegionKind::*;
    for preset in variants::<Compression>() {
        let of_preset = files().filter(|(_, file)| file.options.compression == preset);
        let held: Vec<_> = of_preset.flat_map(|(_, file)| file.regions).map(|region| region.kind).collect();
        // With no wildcard, so that a new kind must be placed in the chain.
        let next = |kind: &RegionKind| match kind {
            Header => Some(Pages),
            Pages => Some(Blobs),
            Blobs => Some(Tables),
            Tables => Some(Index),
            Index => Some(Directory),
            Directory => Some(Footer),
            Footer | Section => None,
        };
        assert_eq!(std::iter::successors(Some(Header), next).find(|kind| !held.contains(kind)), None, "{preset}");
    }
}

#[test]
fn every_type_but_the_union_is_held() {
    const ARROW_TYPES: usize = 41;
    let schema = released("files/types.tatami").twin().schema();
    let held: HashSet<_> = schema.fields().iter().map(|field| discriminant(field.data_type())).collect();
    assert_eq!(held.len(), ARROW_TYPES - 1);
}

#[test]
fn the_indexes_hold_pairs_positions_and_stems() {
    let datasets: Vec<_> = cases().iter().filter(|case| case.is_file()).map(Case::open).collect();
    let indexes = datasets.iter().filter_map(|dataset| dataset.fragments()[0].text_index().unwrap());
    let held: Vec<_> = indexes.map(|index| index.describe()).collect();
    assert!(held.iter().any(|index| index.pairs > 0 && index.position_bytes > 0 && index.fields.len() > 1));
    assert!(held.iter().any(|index| index.stem.is_some()));
}

#[test]
fn every_kind_of_commit_and_object_is_held() {
    let (mut operations, mut suffixes) = (Vec::new(), BTreeSet::new());
    for folder in cases().iter().filter(|case| !case.is_file()).map(Case::location) {
        operations.extend(collection(&folder).snapshot(None).unwrap().log().map(|commit| commit.unwrap().operation));
        let objects = folder.join("data").list().unwrap();
        suffixes.extend(objects.iter().map(|entry| entry.location.name().rsplit('.').next().unwrap().to_owned()));
    }
    let newer: Vec<_> = variants::<Operation>().filter(|operation| !operations.contains(operation)).take(8).collect();
    let newer: Vec<String> = newer.iter().map(ToString::to_string).collect();
    assert_eq!(newer, ["block", "unblock", "merge-columns", "set", "rename", "drop", "tag", "other"]);
    assert_eq!(Vec::from_iter(suffixes), ["checkpoint", "deleted", "keys", "ledger", "origins", "rows", "tags"]);
}
