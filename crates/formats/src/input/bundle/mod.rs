//! zip, tar and WACZ files, called bundles here to tell them from web archives. A bundle is read as the folder that
//! it would unpack to: each *member* becomes an input file, named as if it lay beneath the bundle.

mod copies;
mod listing;

use std::iter;
use std::sync::Arc;

use foldhash::HashMap;
use tatami_expr::Partition;
use tatami_runtime::{Error, Result};
use tatami_storage::Entry;

use self::copies::{Bundle, ScratchCopies};
use self::listing::{Listed, MemberLocation};
use super::{InputFile, InputFormat, folder, identify, schedule};
use crate::read::{InputSource, MAX_RECORD_BYTES, ReadContext, unpacked_limit, unpacks_too_far};

/// How deep bundles may lie in one another. A zip file can hold itself.
const MAX_DEPTH: usize = 3;
/// A remote bundle whose members are smaller than this, on average, is downloaded whole to spare round trips. A rule of
/// thumb.
const SMALL_MEMBER_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BundleKind {
    Zip,
    Tar,
}

impl BundleKind {
    pub fn from_name(name: &str) -> Option<Self> {
        match InputFormat::extension(name)?.as_str() {
            "zip" | "wacz" => Some(Self::Zip),
            "tar" | "tgz" | "tbz" | "tbz2" | "txz" | "tzst" => Some(Self::Tar),
            _ => None,
        }
    }

    /// The kind of a file that starts with `head`, once decompressed.
    pub fn from_content(head: &[u8]) -> Option<Self> {
        match (head, head.get(257..263)) {
            ([b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..], _) => Some(Self::Zip),
            // Text can have "ustar " at that place too, but no zeros before it.
            (_, Some(b"ustar\0" | b"ustar ")) if head[..257].contains(&0) => Some(Self::Tar),
            _ => None,
        }
    }
}

/// Where a member's bytes are.
pub(super) struct BundleMember {
    bundle: Arc<Bundle>,
    position: MemberLocation,
}

impl BundleMember {
    pub fn source(&self) -> Result<InputSource> {
        self.position.open(&self.bundle.source()?)
    }
}

/// The files to read, with each bundle's members in its place.
pub(super) struct Unbundled {
    /// The files that were given. A bundle has the format of its first member.
    pub inputs: Arc<[InputFile]>,
    pub files: Arc<[InputFile]>,
    /// For each of `files`, its place in `inputs`.
    pub owners: Arc<[usize]>,
}

pub(super) fn unbundle(inputs: Arc<[InputFile]>, context: &ReadContext) -> Result<Unbundled> {
    if inputs.iter().all(|file| file.bundle.is_none()) {
        return Ok(Unbundled { files: inputs.clone(), owners: (0..inputs.len()).collect(), inputs });
    }
    let copies = Arc::new(ScratchCopies::default());
    let groups = schedule::for_opening(&inputs, &context.resources).map(inputs.iter(), |file| {
        let limit = unpacked_limit(file.entry.size);
        Unpacker { context, copies: &copies, limit, bytes_left: limit }.files(file.clone(), 0)
    })?;
    let with_format = |(input, group): (&InputFile, &Vec<InputFile>)| InputFile {
        format: group.first().and_then(|file| file.format),
        ..input.clone()
    };
    Ok(Unbundled {
        inputs: inputs.iter().zip(&groups).map(with_format).collect(),
        owners: groups.iter().enumerate().flat_map(|(place, group)| iter::repeat_n(place, group.len())).collect(),
        files: groups.into_iter().flatten().collect(),
    })
}

/// Lists one input, and the bundles within it.
struct Unpacker<'a> {
    context: &'a ReadContext,
    copies: &'a Arc<ScratchCopies>,
    limit: u64,
    /// How much more the members may hold. It is shared by all depths, or nesting would multiply the limit.
    bytes_left: u64,
}

impl Unpacker<'_> {
    fn files(&mut self, file: InputFile, depth: usize) -> Result<Vec<InputFile>> {
        let Some(kind) = file.bundle else { return Ok(vec![file]) };
        let members = self.members(&file, kind, depth).map_err(|error| error.at(&file.entry.location))?;
        let mut files = Vec::with_capacity(members.len());
        for member in members {
            self.context.resources.cancel.check()?;
            files.extend(self.files(identify(member, self.context)?, depth + 1)?);
        }
        Ok(files)
    }

    fn members(&mut self, file: &InputFile, kind: BundleKind, depth: usize) -> Result<Vec<InputFile>> {
        let ReadContext { resources, options, .. } = self.context;
        if depth == MAX_DEPTH {
            return Err(Error::limit(format_args!("archives lie in one another more than {MAX_DEPTH} deep")));
        }
        let mut bundle = Bundle::new(file, self.copies, resources)?;
        let source = bundle.source()?;
        let mut listed = listing::list(&source, kind, &file.entry.location, self.context)?;
        let is_named_wacz = InputFormat::extension(file.entry.location.name()).as_deref() == Some("wacz");
        if is_named_wacz || has_wacz_layout(&listed) {
            listed.retain(is_wacz_content);
            if listed.is_empty() {
                return Err(Error::input("the WACZ holds no web archive"));
            }
        }
        if listed.is_empty() {
            return Err(Error::input("the archive holds no files to read"));
        }
        if source.is_remote() && source.size()? / (listed.len() as u64) < SMALL_MEMBER_BYTES {
            bundle.read_from_copy();
        }

        let mut entries = Vec::with_capacity(listed.len());
        let mut positions = HashMap::default();
        for Listed { name, size, position } in listed {
            let location = file.entry.location.join(&name);
            positions.insert(location.clone(), position);
            entries.push(Entry { location, size, ..file.entry.clone() });
        }
        let read = |entry: &Entry| {
            let position = positions.get(&entry.location).ok_or_else(|| Error::internal("no such member"))?;
            position.open(&source)?.read(0..entry.size.min(MAX_RECORD_BYTES as u64))
        };
        let place = &file.entry.location;
        let mut members = folder::choose_files(entries, (place, place), read, options, resources)?;

        // What is not chosen is never unpacked, unless the bundle was compressed as a whole.
        let chosen_bytes = members.iter().fold(0, |total: u64, member| total.saturating_add(member.entry.size));
        let bytes_left = self.bytes_left.checked_sub(chosen_bytes.max(source.size()?));
        self.bytes_left = bytes_left.ok_or_else(|| unpacks_too_far(self.limit))?;
        let bundle = Arc::new(bundle);
        for member in &mut members {
            let position = positions.remove(&member.entry.location).ok_or_else(|| Error::internal("no such member"))?;
            member.member = Some(Arc::new(BundleMember { bundle: bundle.clone(), position }));
            member.partition = nested(&file.partition, member.partition.clone());
        }
        Ok(members)
    }
}

/// The rest of a WACZ is indexes, lists of pages and logs.
fn is_wacz_content(member: &Listed) -> bool {
    InputFormat::from_name(&member.name) == Some(InputFormat::Warc)
}

fn has_wacz_layout(members: &[Listed]) -> bool {
    members.iter().any(|member| member.name == "datapackage.json") && members.iter().any(is_wacz_content)
}

/// The `key=value` folders around a bundle, and then those within it.
fn nested(outer: &Partition, mut inner: Partition) -> Partition {
    if inner.is_empty() {
        return outer.clone();
    }
    for key in Partition::fields(iter::once(outer)).iter().rev() {
        if let Some(value) = outer.value(key.name()) {
            inner = inner.within(key.name(), value);
        }
    }
    inner
}
