//! Names for the points of a run, so that a test says where it strikes and not which statement that happens to be.

/// A step of a run, known by the statement with which it begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Point {
    /// A scan before the table is claimed.
    Survey,
    /// The ledger takes a claim on an untouched table.
    Claim,
    CreateStaging,
    /// The scan whose rows are masked.
    StageScan,
    WriteBlock,
    ReadBlock,
    /// The last scan before TRUNCATE, in a run or in its recovery.
    Rescan,
    /// The ledger learns that a copy is staged and checked.
    RecordStaged,
    /// The ledger learns that staging is whole.
    Arm,
    /// A copy alters or drops a table of its target.
    ChangeSchema,
    /// The ledger learns that a TRUNCATE is about to be sent.
    AnnounceTruncate,
    Truncate,
    /// The ledger learns that every node has truncated.
    ConfirmTruncate,
    /// A batch of rows goes into the table.
    WriteRows,
    /// The scan of the refilled table.
    Verify,
    /// The ledger learns that the table is whole again.
    RecordVerified,
    DropStaging,
    /// The claim is given back.
    Release,
}

/// A point, perhaps of one table only, and which of its statements is meant.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    pub point: Point,
    pub table: Option<&'static str>,
    /// From 1.
    pub nth: usize,
}

impl Point {
    pub const fn first(self) -> Place {
        Place {
            point: self,
            table: None,
            nth: 1,
        }
    }

    pub const fn of(self, table: &'static str) -> Place {
        Place {
            point: self,
            table: Some(table),
            nth: 1,
        }
    }

    /// For the middle of a step that repeats one statement, such as the third batch of rows.
    pub const fn nth(self, nth: usize) -> Place {
        Place {
            point: self,
            table: None,
            nth,
        }
    }

    pub fn writes_ledger(self) -> bool {
        matches!(
            self,
            Self::Claim
                | Self::RecordStaged
                | Self::Arm
                | Self::AnnounceTruncate
                | Self::ConfirmTruncate
                | Self::RecordVerified
                | Self::Release
        )
    }

    /// `values` are the bytes that follow the statement, and `last` is the point that the run passed before.
    pub(crate) fn of_statement(text: &str, values: &[u8], last: Option<Self>) -> Option<Self> {
        let is_about_staging =
            text.contains("dm_stage_") && !text.contains("_flush") && !text.contains("_probe");
        let changes_table = text.starts_with("ALTER TABLE") || text.starts_with("DROP TABLE");

        if text.contains("dm_run_history") && text.contains("IF revision") {
            Some(Self::of_ledger_write(values))
        } else if is_about_staging {
            Self::of_staging_statement(text)
        } else if changes_table && !text.contains("dm_stage_") {
            Some(Self::ChangeSchema)
        } else if text.starts_with("TRUNCATE") {
            Some(Self::Truncate)
        } else if text.starts_with("BATCH INSERT") || text.starts_with("BATCH UPDATE") {
            Some(Self::WriteRows)
        } else if text.contains("WRITETIME") && text.contains("token(") {
            Some(Self::scan_after(last))
        } else {
            None
        }
    }

    fn of_ledger_write(values: &[u8]) -> Self {
        let manifest_has = |field: &str| contains(values, field.as_bytes());

        if manifest_has(r#""phase":"claimed""#) {
            Self::Claim
        } else if manifest_has(r#""phase":"staged""#) {
            Self::RecordStaged
        } else if manifest_has(r#""phase":"truncating""#) && manifest_has(r#""unanswered":0"#) {
            Self::Arm
        } else if manifest_has(r#""phase":"truncating""#) {
            Self::AnnounceTruncate
        } else if manifest_has(r#""phase":"copying""#) {
            Self::ConfirmTruncate
        } else if manifest_has(r#""phase":"verified""#) {
            Self::RecordVerified
        } else {
            Self::Release
        }
    }

    fn of_staging_statement(text: &str) -> Option<Self> {
        match text.split(' ').next()? {
            "CREATE" => Some(Self::CreateStaging),
            "INSERT" => Some(Self::WriteBlock),
            "SELECT" => Some(Self::ReadBlock),
            "DROP" => Some(Self::DropStaging),
            _ => None,
        }
    }

    /// All scans have one text, so only what came before tells them apart.
    fn scan_after(last: Option<Self>) -> Self {
        match last {
            None | Some(Self::Survey | Self::DropStaging | Self::Release) => Self::Survey,
            Some(Self::Claim | Self::CreateStaging | Self::StageScan | Self::WriteBlock) => {
                Self::StageScan
            }
            Some(
                Self::ReadBlock
                | Self::Rescan
                | Self::RecordStaged
                | Self::Arm
                | Self::ChangeSchema
                | Self::AnnounceTruncate
                | Self::Truncate,
            ) => Self::Rescan,
            Some(Self::ConfirmTruncate | Self::WriteRows | Self::Verify | Self::RecordVerified) => {
                Self::Verify
            }
        }
    }
}

impl From<Point> for Place {
    fn from(point: Point) -> Self {
        point.first()
    }
}

/// Whether a statement names the table, in its text or as a bound value.
pub(crate) fn is_about(table: &str, text: &str, values: &[u8]) -> bool {
    let length = table.len() as u32;
    let bound = [&length.to_be_bytes(), table.as_bytes()].concat();
    text.contains(&format!(".\"{table}\"")) || contains(values, &bound)
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
