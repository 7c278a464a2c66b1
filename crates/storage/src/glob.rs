//! Patterns of file names, matched one folder at a time so that only what can match is listed.

use globset::{GlobBuilder, GlobMatcher};
use tatami_runtime::{Error, Result};

use crate::{Depth, Entry, Location};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

impl Location {
    /// Whether this is a pattern. An existing local file or folder is none, whatever its name.
    pub fn is_glob(&self) -> bool {
        self.as_str().contains(WILDCARDS) && !self.as_path().is_some_and(|path| path.exists())
    }

    /// The files that match, in name order. `*`, `?`, `[a-z]` and `{a,b}` match within a name, and `**` any number of
    /// folders. As in a shell, only a pattern that starts with a dot matches a hidden name.
    pub fn glob(&self) -> Result<Vec<Entry>> {
        let mut patterns = Vec::new();
        let mut folder = self.clone();
        while folder.is_glob()
            && let Some(parent) = folder.parent()
        {
            patterns.insert(0, folder.name().to_owned());
            folder = parent;
        }
        let mut found = Vec::new();
        walk(&folder, &patterns, &mut found).map_err(|error| error.at(self))?;
        found.sort_unstable_by(|a, b| a.location.cmp(&b.location));
        Ok(found)
    }
}

fn walk(place: &Location, patterns: &[String], found: &mut Vec<Entry>) -> Result<()> {
    let [pattern, rest @ ..] = patterns else {
        found.extend(place.stat()?);
        return Ok(());
    };
    let Some(wildcard) = pattern.find(WILDCARDS) else { return walk(&place.join(pattern), rest, found) };
    if pattern == "**" {
        let matcher = compile(&patterns.join("/"))?;
        let skipped = place.join("-").as_str().len() - 1;
        let wants_hidden = rest.iter().any(|pattern| pattern.starts_with('.'));
        found.extend(place.list()?.into_iter().filter(|file| {
            let name = &file.location.as_str()[skipped..];
            matcher.is_match(name) && (wants_hidden || !name.split('/').any(|part| part.starts_with('.')))
        }));
        return Ok(());
    }
    let matcher = compile(pattern)?;
    let matches = |name: &str| matcher.is_match(name) && name.starts_with('.') == pattern.starts_with('.');
    let listing = place.listing(&pattern[..wildcard], Depth::Children)?;
    if rest.is_empty() {
        found.extend(listing.files.into_iter().filter(|file| matches(file.location.name())));
        return Ok(());
    }
    listing.folders.iter().filter(|folder| matches(folder.name())).try_for_each(|folder| walk(folder, rest, found))
}

fn compile(pattern: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).backslash_escape(false).build();
    Ok(glob.map_err(|error| Error::usage(error.kind()))?.compile_matcher())
}
