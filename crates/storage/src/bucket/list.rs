//! A bucket's keys as the files and folders of a folder.

use std::collections::HashSet;

use object_store::ObjectMeta;
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use tatami_runtime::Result;

use super::client::{BucketRight, Service};
use super::replies::FolderMarkers;
use super::{Bucket, describe, key_of};
use crate::remote::Attempt;
use crate::{Depth, Listing, Location};

/// How many keys a listing at [`Depth::FirstFew`] asks for.
const FIRST_FEW: usize = 4;
/// Ends the empty object by which Hadoop marks a folder.
const HADOOP_MARKER: &str = "_$folder$";

#[derive(Default)]
struct ListedKeys {
    objects: Vec<ObjectMeta>,
    folders: Vec<Path>,
}

pub(super) async fn list(bucket: Bucket, folder: Location, prefix: String, depth: Depth) -> Result<Listing> {
    let key = key_of(&folder)?;
    let root = if key.as_ref().is_empty() { String::new() } else { format!("{key}/") };
    let wanted = format!("{root}{prefix}");
    let asked = match &*bucket.service {
        Service::S3(settings) if settings.is_directory_bucket() => &root,
        // `object_store` leaves out a blob whose whole name is the prefix.
        Service::Azure(_) if !prefix.is_empty() => &wanted[..wanted.floor_char_boundary(wanted.len() - 1)],
        _ => wanted.as_str(),
    };
    let found = match keys(&bucket, asked, &wanted, depth).await {
        // A directory bucket takes only a prefix that ends in a slash, and an alias hides that it is one.
        Err(failure) if asked != root && failure.has_status(&[400, 501]) => keys(&bucket, &root, &wanted, depth).await,
        found => found,
    };
    let ListedKeys { objects, folders } = found.map_err(|failure| bucket.explain(BucketRight::List, failure))?;

    // Some tools mark a folder by an empty object under the folder's own name.
    let names = objects.iter().map(|object| object.location.as_ref());
    let mut parents: HashSet<&str> = names.flat_map(|key| key.match_indices('/').map(|(end, _)| &key[..end])).collect();
    parents.extend(folders.iter().map(Path::as_ref));
    let files = objects.iter().filter(|object| object.size > 0 || !parents.contains(object.location.as_ref()));
    let beneath = |key: &Path| key.as_ref().strip_prefix(&root).map(|name| folder.join(name));
    Ok(Listing {
        files: files.filter_map(|object| Some(describe(beneath(&object.location)?, object))).collect(),
        folders: folders.iter().filter_map(beneath).collect(),
    })
}

/// Lists what starts with `asked`, and keeps what starts with `wanted`.
async fn keys(bucket: &Bucket, asked: &str, wanted: &str, depth: Depth) -> Attempt<ListedKeys> {
    let mut found = ListedKeys::default();
    let mut options = PaginatedListOptions {
        delimiter: (depth != Depth::All).then(|| "/".into()),
        max_keys: (depth == Depth::FirstFew).then_some(FIRST_FEW),
        ..PaginatedListOptions::default()
    };
    loop {
        let next = &options;
        let page = bucket
            .try_hard(|client| async move { Ok(client.objects().list_paginated(Some(asked), next.clone()).await?) })
            .await?;
        let mut result = page.result;
        let FolderMarkers(markers) = result.extensions.remove().unwrap_or_default();
        let is_file = |object: &ObjectMeta| {
            let key = object.location.as_ref();
            let is_marker = object.size == 0 && (markers.contains(key) || key.ends_with(HADOOP_MARKER));
            key.starts_with(wanted) && !is_marker
        };
        found.objects.extend(result.objects.into_iter().filter(is_file));
        found.folders.extend(result.common_prefixes.into_iter().filter(|key| key.as_ref().starts_with(wanted)));
        options.page_token = page.page_token.filter(|token| !token.is_empty());
        if options.page_token.is_none() || (depth == Depth::FirstFew && !found.objects.is_empty()) {
            return Ok(found);
        }
    }
}
