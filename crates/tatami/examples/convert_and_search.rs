//! Converts any input and searches it: `cargo run --example convert_and_search -- docs "zone map"`.

use tatami::{ConvertOptions, Error, IndexRequest, Location, Resources, Result};

fn main() -> Result<()> {
    let [input, query] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err(Error::usage("give an input and a query"));
    };
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("rows.tatami");
    let options = ConvertOptions { index: Some(IndexRequest::default()), ..ConvertOptions::default() };
    let file = tatami::convert(std::slice::from_ref(input), &Location::from(&*path), &options, &Resources::default())?;
    println!("{} rows in {} bytes", file.rows, file.bytes);

    let rows = tatami::open(&path)?;
    let search = rows.search(query);
    println!("{} rows match {}", search.count()?, search.query()?);
    for hit in search.hits(10)? {
        println!("row {} scores {:.3}", hit.row, hit.score);
    }
    Ok(())
}
