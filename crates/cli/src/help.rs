//! What `--help` shows beside the flags: the commands by task, and an example of each.

use std::fmt::Write;

use clap::Command;

/// A heading, and the commands under it.
type Group = (&'static str, &'static [&'static str]);

const GROUPS: &[Group] = &[
    ("Make a file", &["convert", "index"]),
    ("Read and search", &["search", "cat", "get", "sql"]),
    ("Keep a corpus", &["collection", "sdb"]),
    ("Clean a corpus", &["dedupe", "overlap"]),
    ("Serve", &["serve", "mcp"]),
    ("Look inside", &["inspect", "verify"]),
    ("Set up", &["completions"]),
];

const COLLECTION_GROUPS: &[Group] = &[
    ("Rows", &["add", "delete", "block", "unblock", "blocked"]),
    ("Columns", &["merge", "set", "embed", "rename", "drop"]),
    ("Versions", &["log", "tag", "diff", "restore"]),
    ("Files", &["list", "compact", "vacuum"]),
];

/// Command lines without the program's name. Each is shown in the help of the command that it starts with.
const EXAMPLES: &[&str] = &[
    "convert pages.parquet pages.tatami --index title^3,text",
    "convert crawl.warc.gz pages.tatami --extract main --index auto",
    "index pages.tatami --index title^3,text --stem english",
    "index pages.tatami --vector embedding",
    "search pages.tatami 'write ahead log'",
    r#"search pages.tatami '"zone map" -draft' --where "lang = 'en'" -k 3 --columns url,title"#,
    "search crawl 'why do tides lag the moon' --embedder http://127.0.0.1:8081/v1/embeddings",
    "cat pages.tatami --where 'status = 200' --columns url,title --limit 5",
    "cat crawl --shuffle --seed 1 --shards 64 -o train",
    "get crawl https://example.com/",
    "get pages.tatami --by _row 0 17",
    r#"sql "SELECT host, count(*) FROM 'pages.tatami' WHERE match('checkpoint') GROUP BY host""#,
    "dedupe crawl --column text --near 0.8 --mark duplicate_of",
    "overlap crawl questions.jsonl --column question -o leaks.parquet",
    "serve pages.tatami --addr 127.0.0.1:8080",
    "mcp pages.tatami",
    "inspect pages.tatami --html report.html",
    "verify pages.tatami",
    "completions bash",
    "collection add crawl pages.parquet --key url --index title^3,text",
    "collection delete crawl --where 'status <> 200'",
    r#"collection block crawl --where "host = 'spam.example'""#,
    r#"collection unblock crawl --where "host = 'spam.example'""#,
    "collection blocked crawl",
    "collection merge crawl scores.parquet --on url",
    "collection set crawl 'lang = language(text)'",
    "collection embed crawl embedding --from text --embedder http://127.0.0.1:8081/v1/embeddings",
    "collection rename crawl body text",
    "collection drop crawl score",
    "collection log crawl",
    "collection tag crawl v1",
    "collection diff crawl v1",
    "collection restore crawl v1",
    "collection list crawl",
    "collection compact crawl",
    "collection vacuum crawl --older-than 1d --dry-run",
    "sdb sync s3://bucket/store web",
];

/// The `tatami` command, with all that in its help.
pub fn with_help(tatami: Command) -> Command {
    grouped(with_examples(tatami, ""), GROUPS)
        .mut_subcommand("collection", |command| grouped(command, COLLECTION_GROUPS))
}

/// `path` is the words that lead to `parent`, each followed by a space.
fn with_examples(parent: Command, path: &str) -> Command {
    parent.mut_subcommands(|command| {
        let path = format!("{path}{} ", command.get_name());
        if command.get_name() == "collection" {
            return with_examples(command, &path);
        }
        let examples = EXAMPLES.iter().filter(|example| example.starts_with(&path));
        let lines: String = examples.map(|example| format!("\n  tatami {example}")).collect();
        let heading = command.get_styles().get_header();
        let text = format!("{heading}Examples:{heading:#}{lines}");
        command.after_help(text)
    })
}

/// clap lists all commands under one heading, so the list is written here.
fn grouped(parent: Command, groups: &[Group]) -> Command {
    let (heading, literal) = (parent.get_styles().get_header(), parent.get_styles().get_literal());
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (title, names) in groups {
        let _ = write!(template, "\n{heading}{title}:{heading:#}\n");
        for command in names.iter().filter_map(|name| parent.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(template, "  {literal}{:<12}{literal:#} {about}", command.get_name());
        }
    }
    let _ = write!(
        template,
        "\n{heading}Options:{heading:#}\n{{options}}\n\nEach command's --help has its flags and an example."
    );
    parent.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::Cli;

    #[test]
    fn every_command_is_in_a_group_and_has_an_example() {
        let tatami = Cli::command();
        let collection = tatami.find_subcommand("collection").unwrap();
        for (parent, path, groups) in [(&tatami, "", GROUPS), (collection, "collection ", COLLECTION_GROUPS)] {
            for name in parent.get_subcommands().map(Command::get_name) {
                assert!(groups.iter().any(|(_, names)| names.contains(&name)), "{name}");
                assert!(EXAMPLES.iter().any(|example| example.starts_with(&format!("{path}{name} "))), "{name}");
            }
        }
    }

    #[test]
    fn a_flag_takes_the_same_on_every_command() {
        // The same word for two things, and a list where another command takes one item.
        const EXCEPTIONS: [&str; 3] = ["near", "output", "vector"];
        let mut seen = std::collections::HashMap::new();
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            commands.extend(command.get_subcommands().cloned());
            for flag in command.get_arguments() {
                let Some(name) = flag.get_long().filter(|name| !EXCEPTIONS.contains(name)) else { continue };
                let form = (flag.get_short(), flag.get_value_names().map(<[_]>::to_vec));
                assert_eq!(
                    *seen.entry(name.to_owned()).or_insert(form.clone()),
                    form,
                    "{} --{name}",
                    command.get_name()
                );
            }
        }
    }

    #[test]
    #[cfg(all(feature = "sql", feature = "mcp"))]
    fn every_example_is_a_valid_command_line() {
        for example in EXAMPLES {
            let words = shlex::split(&format!("tatami {example}")).unwrap();
            assert_eq!(Cli::try_parse_from(words).err().map(|error| error.to_string()), None, "{example}");
        }
    }
}
