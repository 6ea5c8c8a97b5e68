//! Finds, fetches or builds what the tests need.

mod maven;
mod packages;
mod programs;
mod system;
mod version;

pub use maven::{cassandra, jar, jars};
pub use packages::{conda, python};
pub use programs::{program, root};
pub use system::{FAKETIME, JDK, SSHD, dpkg};
pub use version::Version;
