//! The numbers that each node keeps about each table. Both CQL and JMX show them.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Figure {
    /// How many writes the table has had since the node started.
    Writes,
    /// The largest flushed partition, in bytes before compression.
    LargestPartition,
    DiskBytes,
}

impl Figure {
    /// The virtual table that shows the figure.
    pub fn view(self) -> &'static str {
        match self {
            Self::Writes => "system_views.local_write_latency",
            Self::LargestPartition => "system_views.max_partition_size",
            Self::DiskBytes => "system_views.disk_usage",
        }
    }
}
