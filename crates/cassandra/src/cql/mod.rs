//! Everything that speaks CQL. Nothing outside this module names the driver.
//!
//! The methods of [`Cluster`] are its list of statements, and are spread over the files by subject.

pub mod batch;
mod bound;
mod clock;
mod cluster;
mod connect;
mod cursor;
pub mod ddl;
pub mod denylist;
mod error;
pub mod figures;
pub mod grants;
pub mod ledger;
mod link;
mod nodes;
pub mod page_size;
mod pager;
mod prepared;
mod query;
mod quorum;
mod record;
mod retry;
pub mod ring;
pub mod scan;
mod schema;
mod settings;
pub mod staging;
mod statements;
mod throttle;
mod window;
pub mod write;

pub use clock::Clock;
pub use cluster::Cluster;
pub use error::CqlError;
pub use link::Link;
pub use nodes::Node;
pub use retry::Retry;
pub use settings::Settings;
pub use throttle::Throttle;
