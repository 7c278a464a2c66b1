//! The counts that an add reports.

/// What an add did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Added {
    /// The version that holds the rows.
    pub version: u64,
    /// Whether a version was committed. None is, if every input was in already.
    pub committed: bool,
    /// The rows that the inputs gave. Each was added, or else is counted as repeated, outdated or blocked.
    pub received_rows: u64,
    /// The rows that it added.
    pub rows: u64,
    /// The rows that were dropped, since the add has another row for their key.
    pub repeated_rows: u64,
    /// The rows that were dropped, since their key keeps its earlier row: a newer one, or the page that they revisit.
    pub outdated_rows: u64,
    /// The rows that a block or a purge keeps out.
    pub blocked_rows: u64,
    /// The earlier rows that were replaced by their key.
    pub replaced_rows: u64,
    /// The other earlier rows that went, because their input was replaced.
    pub removed_rows: u64,
    /// The inputs that it took.
    pub taken: Vec<String>,
    /// The inputs that were in already.
    pub skipped: Vec<String>,
}

impl Added {
    /// Counts a later add as a part of this one.
    pub fn extend(&mut self, later: Self) {
        self.version = later.version;
        self.committed |= later.committed;
        self.received_rows += later.received_rows;
        self.rows += later.rows;
        self.repeated_rows += later.repeated_rows;
        self.outdated_rows += later.outdated_rows;
        self.blocked_rows += later.blocked_rows;
        self.replaced_rows += later.replaced_rows;
        self.removed_rows += later.removed_rows;
        self.taken.extend(later.taken);
        self.skipped.extend(later.skipped);
    }
}
