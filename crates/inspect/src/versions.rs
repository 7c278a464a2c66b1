//! A collection's latest versions.

use serde::Serialize;
use tatami_collection::{Commit, Snapshot};
use tatami_runtime::{Result, message, option};

use crate::figures::count;

const VERSIONS: usize = 20;

/// The history of a collection.
#[derive(Clone, Debug, Serialize)]
pub struct CollectionReport {
    /// The version that is described.
    pub version: u64,
    /// The first version that can still be read.
    pub oldest_version: u64,
    /// The collection's latest version.
    pub latest_version: u64,
    /// The latest commits, newest first; and then the described one, if it is not among them.
    pub versions: Vec<Commit>,
    /// The tags, each with the version that it names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<(String, u64)>,
    /// The option that picks a version, as the front end spells it.
    #[serde(skip)]
    version_option: String,
}

impl CollectionReport {
    /// The headings of [`CollectionReport::line`].
    pub const HEADINGS: [&str; 7] = ["Version", "Time (UTC)", "Operation", "Added", "Removed", "Rows", "Files"];

    pub(super) fn new(snapshot: &Snapshot) -> Result<Self> {
        // Only the latest version knows which ones have been removed since.
        let newer = snapshot.newer()?;
        let latest = newer.as_ref().unwrap_or(snapshot);
        let mut versions: Vec<Commit> = latest.log().take(VERSIONS).collect::<Result<_>>()?;
        if versions.iter().all(|commit| commit.version != snapshot.version()) {
            versions.push(snapshot.commit().clone());
        }
        Ok(Self {
            version: snapshot.version(),
            oldest_version: latest.oldest_version(),
            latest_version: latest.version(),
            versions,
            tags: latest.tags(),
            version_option: message![option("at")].spell(snapshot.collection().resources().wording()),
        })
    }

    /// Which versions can be read, in words.
    pub fn summary(&self) -> String {
        let tagged = if self.tags.is_empty() { "" } else { ", and the tagged ones" };
        if self.oldest_version == self.latest_version {
            return format!("only version {} is kept{tagged}", self.latest_version);
        }
        format!("{} reads versions {} to {}{tagged}", self.version_option, self.oldest_version, self.latest_version)
    }

    /// If the described version is not the latest, words that say so.
    pub fn age(&self) -> Option<String> {
        let Self { version, latest_version, .. } = self;
        (version < latest_version).then(|| format!("old version {version}; the latest is {latest_version}"))
    }

    /// Whether a vacuum or a purge has removed the version that `commit` made.
    pub fn is_removed(&self, commit: &Commit) -> bool {
        commit.version < self.oldest_version && self.tags.iter().all(|(_, tagged)| *tagged != commit.version)
    }

    /// What sets the version that `commit` made apart, in a word.
    pub fn mark(&self, commit: &Commit) -> Option<&'static str> {
        if commit.version == self.version { Some("shown") } else { self.is_removed(commit).then_some("removed") }
    }

    /// A commit as text. Its rows and files are those in all, afterwards.
    pub fn line(commit: &Commit) -> [String; 7] {
        let [added, removed, rows, files] =
            [commit.added_rows, commit.removed_rows, commit.rows, commit.files].map(count);
        let time = commit.time.format("%Y-%m-%d %H:%M:%S").to_string();
        [commit.version.to_string(), time, commit.operation.to_string(), added, removed, rows, files]
    }
}
