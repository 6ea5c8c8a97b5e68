//! Facts about characters and numbers, which the masks and the leak search share.

pub mod characters;
pub mod checksum;
pub mod issuers;
