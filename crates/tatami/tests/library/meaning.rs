//! Queries as people type them, and the rows that they mean.

use std::path::Path;

use tatami::arrow::array::{ArrayRef, ListBuilder, RecordBatch, StringArray, StringBuilder};
use tatami::collection::{self, AddOptions, Collection};
use tatami::{Analyser, Compression, Dataset, IndexRequest, IndexSpec, RankingMode, Searcher, WriterOptions, col};

fn write(path: &Path, options: WriterOptions, columns: Vec<(&str, ArrayRef)>) -> Dataset {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = options.create(path, batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.commit().unwrap();
    tatami::open(path).unwrap()
}

fn strings(texts: &[&str]) -> ArrayRef {
    std::sync::Arc::new(StringArray::from(texts.to_vec()))
}

fn texts(folder: &Path, name: &str, options: WriterOptions, texts: &[&str]) -> Dataset {
    write(&folder.join(format!("{name}.tatami")), options.index("text", 1.0), vec![("text", strings(texts))])
}

fn rows(search: Searcher) -> Vec<u64> {
    search.hits(10).unwrap().iter().map(|hit| hit.row).collect()
}

#[test]
fn other_spellings_are_found_with_and_without_positions() {
    let folder = tempfile::tempdir().unwrap();
    let all = [
        "Vitamin C",
        "A long guide to templates in modern C++ code",
        "Notes on C# and the .NET runtime, for the keen",
        "a net",
        "free Wi-Fi routers at McDonald’s by O'Farrell",
        "WiFi 🚀",
        "chapter 3, 11 pages, 25000 words",
        "released as v3.11 to 1,000,000 lighthouses¹",
        "机器学习是人工智能的一个分支，它研究计算机怎样从数据中得到规律并且加以运用",
        "机器，器学，学习",
        "E = mc^2, then git reset HEAD~2 and wait for a rather long time",
        "mc head",
    ];
    for compression in [Compression::Default, Compression::Small] {
        let dataset =
            texts(folder.path(), &compression.to_string(), WriterOptions::default().compression(compression), &all);
        for (query, expected) in [
            ("C++", &[1][..]),
            ("c#", &[2]),
            ("\"modern c++ code\"", &[1]),
            (".NET", &[2, 3]),
            ("wifi", &[5, 4]),
            ("Wi-Fi", &[4, 5]),
            ("\"wifi routers\"", &[4]),
            ("+\"wi fi\" +mcdonalds +ofarrell +farrell", &[4]),
            ("🚀", &[5]),
            ("3.11", &[7]),
            ("+1000000 +lighthouses", &[7]),
            ("25,000", &[6]),
            ("机器学习", &[8, 9]),
            ("什么是机器学习吗 -器学学习", &[8]),
            ("mc^2", &[10, 11]),
            ("HEAD~2", &[10, 11]),
            ("\"guide modern\"~3", &[1]),
            ("\"guide modern\"~2 \"modern guide\"~9", &[]),
            ("\"guide to temp\"*", &[1]),
        ] {
            assert_eq!(rows(dataset.search(query)), expected, "{query} with {compression}");
        }
    }
}

#[test]
fn a_near_phrase_stays_within_one_element_of_a_list() {
    let folder = tempfile::tempdir().unwrap();
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.append_value([Some("block"), Some("max")]);
    lists.append_value([Some("max"), Some("block of the max")]);
    let columns = vec![("tags", std::sync::Arc::new(lists.finish()) as ArrayRef)];
    let dataset = write(&folder.path().join("a.tatami"), WriterOptions::default().index("tags", 1.0), columns);
    assert_eq!(rows(dataset.search("\"block max\"~5")), [1]);
}

#[test]
fn the_row_whose_title_is_the_query_comes_first() {
    let folder = tempfile::tempdir().unwrap();
    let long = "history ".repeat(3000);
    let titles = strings(&["World War II films", "II World War", "World War II", "Peace"]);
    let bodies = strings(&["world war II, world war II", "world war II", &long, "world"]);
    let options = WriterOptions::default().index("title", 3.0).index("body", 1.0);
    let dataset = write(&folder.path().join("a.tatami"), options, vec![("title", titles), ("body", bodies)]);
    assert_eq!(rows(dataset.search("world war ii"))[0], 2);
    assert_eq!(dataset.search("World War II").explain(2).unwrap()[0].word, "(is the title)");
    assert_eq!(rows(dataset.search("world war ii").ranking(RankingMode::Bm25f))[2], 2);
    assert_eq!(rows(dataset.search("peace history")), [2, 3]);
    assert_eq!(rows(dataset.search("peace history").weight("body", 0.001)), [3, 2]);
}

#[test]
fn slips_are_forgiven_and_corrected() {
    let folder = tempfile::tempdir().unwrap();
    let all = ["Einstein on configurations", "a long note that has Einstien as a slip", "Epstein", "Relativity"];
    for (name, options) in
        [("plain", WriterOptions::default()), ("stemmed", WriterOptions::default().stem("en".parse().unwrap()))]
    {
        let dataset = texts(folder.path(), name, options, &all);
        assert_eq!(rows(dataset.search("einstien~")), [1, 0]);
        assert_eq!(rows(dataset.search("einstein~2")), [0, 1, 2]);
        assert_eq!(rows(dataset.search("+configuratons +einstein").fuzzy()), [0]);
        assert_eq!(rows(dataset.search("configura*")), [0]);
        assert_eq!(
            dataset.search("+Relativty \"a slip\"").suggestion().unwrap().as_deref(),
            (name == "plain").then_some("+relativity \"a slip\"")
        );
        assert_eq!(dataset.search("Epstien").suggestion().unwrap().as_deref(), Some("epstein"));
        assert_eq!(
            dataset.search("Epstien").filter(col("_row").lt(2)).suggestion().unwrap().as_deref(),
            Some("einstien")
        );
        assert_eq!(dataset.search("einstein").suggestion().unwrap(), None);
    }
}

#[test]
fn a_query_beside_like_matches_what_it_does_alone() {
    let folder = tempfile::tempdir().unwrap();
    let all = ["the tide", "the .NET tide", "a net in the tide", "机器学习 tide", "学习"];
    let dataset = texts(folder.path(), "a", WriterOptions::default(), &all);
    for (query, expected) in [(".net", &[1, 2][..]), ("机器学习", &[3, 4]), ("-net", &[])] {
        assert_eq!(rows(dataset.search(query)), expected, "{query}");
        assert_eq!(rows(dataset.search(query).like(0)), expected, "{query}");
    }
}

#[test]
fn rows_like_one_share_its_telling_words() {
    let folder = tempfile::tempdir().unwrap();
    let all = ["the tide and the moon", "the price of the fish", "moon and tide tables", "the moon", "nothing"];
    let dataset = texts(folder.path(), "a", WriterOptions::default(), &all);
    assert_eq!(rows(dataset.search("").like(0)), [2, 3, 1]);
    assert_eq!(dataset.search("moon").like(0).count().unwrap(), 2);
    assert_eq!(rows(dataset.search("").like(4)), [0_u64; 0]);
    assert!(dataset.search("").like(9).hits(1).unwrap_err().to_string().contains("no row has"));
}

#[test]
fn an_old_index_keeps_its_analyser_until_it_is_built_again() {
    let folder = tempfile::tempdir().unwrap();
    let first = IndexSpec { analyser: Analyser::V1, ..IndexSpec::parse("text").unwrap() };
    texts(folder.path(), "old", WriterOptions::default(), &["Vitamin C", "C++ guide"]).reindex(&first).unwrap();
    texts(folder.path(), "new", WriterOptions::default(), &["more on C++"]);
    assert_eq!(tatami::open(folder.path().join("*.tatami")).unwrap().search("C++").count().unwrap(), 3);

    let root = folder.path().join("collection");
    let collection = Collection::at(&root.as_path().into(), &Default::default()).unwrap();
    let options = AddOptions { index: Some(first.clone().into()), ..AddOptions::default() };
    let add =
        |name: &str| collection::add(&collection, &[folder.path().join(name).display().to_string()], &options).unwrap();
    add("old.tatami");
    tatami::open(&root).unwrap().reindex(&first).unwrap();
    add("new.tatami");
    let dataset = tatami::open(&root).unwrap();
    assert!(dataset.fragments().iter().all(|file| *file.text_index().unwrap().unwrap().spec() == first));
    tatami::index(&dataset, &IndexRequest::from(first)).unwrap();
    assert_eq!(tatami::open(&root).unwrap().search("C++").count().unwrap(), 2);
}
