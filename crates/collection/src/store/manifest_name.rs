//! The file names of manifests.

pub(crate) const VERSIONS_FOLDER: &str = "versions";
/// Names start with this less the version, so that a bucket lists the latest first.
const LAST_VERSION: u64 = 999_999_999_999;

pub(crate) fn manifest_name(version: u64) -> String {
    format!("{:012}-{version}.manifest", LAST_VERSION.saturating_sub(version))
}

pub(crate) fn version_of(name: &str) -> Option<u64> {
    name.strip_suffix(".manifest")?
        .split_once('-')?
        .1
        .parse()
        .ok()
        .filter(|&version| version <= LAST_VERSION && manifest_name(version) == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_versions_are_listed_first() {
        assert!(manifest_name(10) < manifest_name(9));
        assert_eq!([manifest_name(10).as_str(), "0-10.manifest"].map(version_of), [Some(10), None]);
    }
}
