//! Patterns of file names, matched one folder at a time so that only what can match is listed.

use globset::{GlobBuilder, GlobMatcher};
use tatami_runtime::{Error, Resources, Result};

use crate::{Depth, Entry, Location};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

impl Location {
    /// Whether this is a pattern. An existing local file or folder is none, whatever its name, nor is a plain URL.
    pub fn is_glob(&self) -> bool {
        self.can_list() && self.as_str().contains(WILDCARDS) && !self.as_path().is_some_and(|path| path.exists())
    }

    /// The innermost folder of a pattern that has no wildcard. Any other name is its own.
    #[must_use]
    pub fn glob_root(&self) -> Self {
        self.parent().filter(|_| self.is_glob()).map_or_else(|| self.clone(), |parent| parent.glob_root())
    }

    /// The files that match, in name order. `*`, `?`, `[a-z]` and `{a,b}` match within a name, and `**` any number of
    /// folders. As in a shell, only a pattern that starts with a dot matches a hidden name.
    pub fn glob(&self) -> Result<Vec<Entry>> {
        // A key can hold brackets too, and only the server knows whether this is one.
        if self.is_remote()
            && !self.as_str().contains('*')
            && let Some(file) = self.stat()?
        {
            return Ok(vec![file]);
        }
        let mut patterns = Vec::new();
        let mut folder = self.clone();
        while folder.is_glob()
            && let Some(parent) = folder.parent()
        {
            patterns.insert(0, folder.name().to_owned());
            folder = parent;
        }
        let mut found = walk(folder, &patterns).map_err(|error| error.at(self))?;
        found.sort_unstable_by(|a, b| a.location.cmp(&b.location));
        Ok(found)
    }
}

/// Goes down level by level, asking for all the folders of a level at once.
fn walk(top: Location, patterns: &[String]) -> Result<Vec<Entry>> {
    let resources = top.io_resources(&Resources { threads: 1, ..Resources::default() });
    let mut places = vec![top];
    for (level, pattern) in patterns.iter().enumerate() {
        let Some(wildcard) = pattern.find(WILDCARDS) else {
            places = places.iter().map(|place| place.join(pattern)).collect();
            continue;
        };
        if pattern == "**" {
            let matcher = compile(&patterns[level..].join("/"))?;
            let wants_hidden = patterns[level..].iter().any(|pattern| pattern.starts_with('.'));
            let beneath = |place: &Location| {
                let mut files = place.list()?;
                let skipped = place.join("-").as_str().len() - 1;
                files.retain(|file| {
                    let name = &file.location.as_str()[skipped..];
                    matcher.is_match(name) && (wants_hidden || !name.split('/').any(|part| part.starts_with('.')))
                });
                Ok(files)
            };
            return Ok(resources.map(&places, beneath)?.concat());
        }
        let matcher = compile(pattern)?;
        let matches = |found: &Location| {
            matcher.is_match(found.name()) && found.name().starts_with('.') == pattern.starts_with('.')
        };
        let listings =
            resources.map(&places, |place| place.listing(&pattern[..wildcard], Depth::Children))?.into_iter();
        if level + 1 == patterns.len() {
            return Ok(listings.flat_map(|listing| listing.files).filter(|file| matches(&file.location)).collect());
        }
        places = listings.flat_map(|listing| listing.folders).filter(matches).collect();
    }
    Ok(resources.map(&places, Location::stat)?.into_iter().flatten().collect())
}

fn compile(pattern: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).backslash_escape(false).build();
    Ok(glob.map_err(|error| Error::usage(error.kind()))?.compile_matcher())
}
