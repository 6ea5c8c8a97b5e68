//! What the home tables have said, in a form that another process can take over.

use std::{
    collections::HashSet,
    io::{self, Read, Write},
    path::Path,
    sync::Arc,
};

use cassmask_model::Finding;
use cassmask_rules::{identities::ValueKey, plan::TablePlan};

use super::staying::{Staying, read_keys, write_keys};

/// The values are keyed hashes.
#[derive(Default)]
pub struct Resolution {
    pub warnings: Vec<Finding>,
    pub(super) exempt: HashSet<ValueKey>,
    pub(super) staying: Option<Arc<Staying>>,
}

impl Resolution {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut exempt: Vec<ValueKey> = self.exempt.iter().copied().collect();
        exempt.sort_unstable();
        write_keys(&exempt, out)?;

        out.write_all(&[u8::from(self.staying.is_some())])?;
        match &self.staying {
            Some(staying) => staying.write(out),
            None => Ok(()),
        }
    }

    pub fn read(reader: &mut impl Read, scratch: &Path) -> io::Result<Self> {
        let exempt = read_keys(reader)?.into_iter().collect();

        let mut has_subset = [0];
        reader.read_exact(&mut has_subset)?;
        let mut staying = None;
        if has_subset == [1] {
            staying = Some(Arc::new(Staying::read(reader, scratch)?));
        }

        Ok(Self {
            warnings: Vec::new(),
            exempt,
            staying,
        })
    }

    /// Does for these plans what `resolve` did for the plans of the first process. Returns the warnings.
    pub fn apply(self, plans: &[Arc<TablePlan>]) -> Vec<Finding> {
        let Some(identities) = plans.first().map(|plan| &plan.identities.job) else {
            return Vec::new();
        };

        if let Some(staying) = self.staying {
            identities.resolve_subset(staying);
        }
        identities.resolve_exempt(self.exempt)
    }
}
