//! Writes a file, then scans it, looks a row up and searches it: `cargo run --example write_and_read`.

use tatami::arrow::array::record_batch;
use tatami::formats::PrintOptions;
use tatami::{Resources, Result, Rows, WriterOptions, col};

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("pages.tatami");
    let batch = record_batch!(
        ("url", Utf8, ["https://a.example/1", "https://a.example/2", "https://b.example/1"]),
        ("status", Int16, [200, 404, 200]),
        ("title", Utf8, ["Zone maps", "Not found", "Block-max pruning"]),
        ("body", Utf8, ["A zone map skips pages.", "There is no such page.", "Block max skips postings."])
    )?;
    let options = WriterOptions::default().sort_key("url").blob("body").index("title", 3.0).index("body", 1.0);
    let mut writer = options.create(&path, batch.schema())?;
    writer.write(&batch)?;
    writer.commit()?;

    let pages = tatami::open(&path)?;
    print(pages.scan().columns(["url", "title"]).filter(col("status").eq(200)).batches()?.into())?;
    print(pages.search("block max").top(10)?.into())?;
    for found in pages.lookup("https://a.example/2")? {
        println!("{found:?}: {:?}", pages.read_column(found.group, "title")?.slice(found.row, 1));
    }
    Ok(())
}

fn print(mut rows: Rows) -> Result<()> {
    rows.write_to(std::io::stdout(), "table".parse()?, &PrintOptions::default(), &Resources::default())
}
