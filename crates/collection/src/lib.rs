//! Many files as one table that changes by atomic commits. `docs/collection-format.md` has the bytes and the protocol.
//!
//! The folders are layers, listed here from the lowest. A module uses only its own layer and those listed before it,
//! and no modules use each other in a circle. Each layer adds its own methods to [`Collection`] and [`Snapshot`].
//!
//! | Layer | The question that it answers | Start at |
//! | --- | --- | --- |
//! | `store` | What is in the folder, and how is an object named, signed, read and written? | `collection`, `draft` |
//! | `format` | What does a manifest say, and what do the key index, the ledger and the blocklist hold? | `manifest` |
//! | `read` | Which version is the latest, what does it hold, and is it still there? | `snapshot`, `versions` |
//! | `commit` | How does a change become the next version? | `protocol` |
//! | `rewrite` | How are data files and their side parts written, merged and indexed again? | `new_file`, `merge`, `new_parts` |
//! | `open` | How does a version become a dataset? | `catalog` |
//! | `add` | How are rows added, with each input and each key once? | `stage`, `append` |
//! | `change` | How are rows deleted, blocked, purged, tagged, compared or restored, and space freed? | the file named for the command |
//! | `columns` | How are columns merged, set, renamed and dropped, with no row rewritten? | `update`, `backfill`, `reshape` |
#![expect(clippy::cast_possible_truncation, reason = "a file holds at most u32::MAX rows")]

mod add;
mod change;
mod columns;
mod commit;
mod format;
mod open;
mod read;
mod rewrite;
mod store;

pub use add::added::Added;
pub use add::stage::Stager;
pub use add::staged::Staged;
pub use change::block::Unblocked;
pub use change::compact::Merged;
pub use change::delete::{Deleted, Target};
pub use change::diff::{CHANGE_COLUMN, Diff};
pub use change::purge_marks::MARKS_LABEL;
pub use change::sweep::Vacuumed;
pub use columns::backfill::{Backfill, BackfillState, BatchFunction, StageOutcome, StagedValues};
pub use columns::embed::EmbedOptions;
pub use columns::update::{QueryResult, Updated};
pub use format::ledger::{Changed, InputRecord, NewInput};
pub use format::log::{Commit, Operation};
pub use format::settings::{CHUNK_COLUMN, Missing, Settings};
pub use read::contents::{FileInfo, PartInfo};
pub use read::snapshot::Snapshot;
pub use read::tags::Version;
pub use store::collection::Collection;
pub use store::signing_key::{KEY_VARIABLE, SigningKey};
