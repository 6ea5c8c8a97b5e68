//! Looks at a table after a failure, before it is truncated once more.

use cassmask_model::{cql::TableSchema, system::random};

use crate::{
    claims::{
        claim::Claim,
        manifest::Manifest,
        passes,
        recovery::{Comparison, Inspection},
        truncate::writes_since_scan,
    },
    cluster::ClusterHandle,
    evidence::write_counts::WriteCounts,
    failure::Failure,
    pipeline::Totals,
    run::report::{Outcome, Step},
};

/// Finds out whether another TRUNCATE would destroy anything. With `force` the table is not read.
pub async fn inspect(
    handle: &ClusterHandle,
    claim: &mut Claim,
    force: bool,
) -> Result<Inspection, Failure> {
    let timer = handle.log.step(Step::Inspect, Some(&claim.name));
    let schema = claim.schema(handle).await?;
    let truncated_at = claim.truncation_times(handle, schema.id).await?;
    let activity = writes_since_scan(handle, claim).await?;

    let mut inspection = Inspection {
        nodes: handle.cluster.nodes().len(),
        truncated_nodes: claim.manifest.count_truncated_nodes(&truncated_at),
        activity,
        comparison: None,
    };
    if inspection.truncated_nodes > 0 {
        handle.log.set_outcome(&claim.name, Outcome::Incomplete);
        handle.log.save();
    }
    let seems_untouched = handle
        .log
        .read(|record| record.presumed.contains(&claim.name));

    // Staging is read in any case. Were it damaged, the table's rows would be all that is left.
    let hash_key = random();
    let staged = passes::inspect_staging(handle, claim, &schema, hash_key, &timer).await?;
    if force || claim.manifest.empties || claim.manifest.copies {
        claim.manifest.write_counts = WriteCounts::default();
        return Ok(inspection);
    }

    let counts_before_scan = handle.write_counts(&claim.name).await?;
    let found = passes::inspect_table(handle, claim, &schema, hash_key, &timer).await?;
    claim.manifest.write_counts = counts_before_scan;

    let manifest = &claim.manifest;
    let has_newer_cells = found.totals.max_write_time > Some(manifest.max_write_time);
    inspection.comparison = Some(Comparison {
        has_unstaged_rows: staged.difference(&found)?.extra > 0,
        has_grown: has_newer_cells || found.totals.rows > manifest.rows,
        has_lost_cells: seems_untouched && has_lost_cells(manifest, &schema, &found.totals),
    });
    Ok(inspection)
}

/// Whether something that does not expire was deleted or overwritten.
fn has_lost_cells(manifest: &Manifest, schema: &TableSchema, found: &Totals) -> bool {
    // An empty table is what a TRUNCATE leaves.
    if found.rows == 0 {
        return false;
    }

    // CQL shows no write time for a key, so in a table of keys alone only the rows can be counted.
    let has_only_lasting_keys =
        schema.default_ttl == 0 && schema.columns.iter().all(|column| column.is_key());
    let has_lost_keys = has_only_lasting_keys && found.rows < manifest.rows;
    has_lost_keys || found.lasting_times != manifest.lasting_times
}
