//! What can be said about a job or a keyspace by reading alone.

mod discovery;
mod job_plan;
mod sampling;
mod table_plan;

pub use discovery::{DiscoverOptions, Discovered, Sampled, discover};
pub use job_plan::{JobPlan, PlanOptions, examine, plan};
pub use table_plan::{MaskedValue, PlannedColumn, PlannedTable};
