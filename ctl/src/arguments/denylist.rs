//! The grammar of `denylist`.

use std::ffi::OsStr;

use cassmask_schemas::{
    Duration,
    denylist::{Key, SETTING_NAMES},
};
use clap::{
    Arg, Args, Subcommand,
    builder::{PossibleValue, StringValueParser, TypedValueParser},
};

#[derive(Subcommand)]
#[command(
    before_help = "Example:\n  cassmaskctl denylist add shop.orders 42 --for 2h --reason 'hot partition'"
)]
pub enum Command {
    /// Deny a partition, and return when every live node refuses it
    Add(Add),
    /// Allow a partition again, and return when every live node serves it
    Remove(Remove),
    /// Exit 0 if a partition is denied
    Check(Partition),
    /// List the denied partitions, whoever added them
    List {
        /// Only this table's
        #[arg(value_name = "KEYSPACE.TABLE")]
        table: Option<String>,
    },
    /// Have the daemon and every node read the list again
    Reload {
        /// Even nodes that cannot read it, which lifts their blocks
        #[arg(long)]
        force: bool,
    },
    /// Probe every node, and show its switches, limits and counters
    Status,
    /// List the changes, newest first
    Log {
        /// Only those to this table's keys
        #[arg(value_name = "KEYSPACE.TABLE")]
        table: Option<String>,
        /// How many, up to 1000
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Change a setting on every node, and set it again on a node that restarts
    Set {
        #[command(flatten)]
        setting: Setting,
        /// true, false or a number
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Forget a setting, so that each node takes it from cassandra.yaml at its next restart
    Unset(Setting),
    /// Sample the busiest partitions on all nodes
    Top {
        /// Only this table's
        #[arg(value_name = "KEYSPACE.TABLE")]
        table: Option<String>,
        /// How long to sample
        #[arg(long, default_value = "3s")]
        duration: Duration,
        /// How many to show, up to 100
        #[arg(long, default_value_t = 10)]
        limit: usize,
    },
}

#[derive(Args)]
#[group(skip)]
pub struct Add {
    #[command(flatten)]
    pub partition: Partition,
    /// Why, for the list and the log
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Lift the block after this long
    #[arg(long = "for", value_name = "DURATION")]
    pub duration: Option<Duration>,
    /// Check it, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Although every lookup through the table's indexes will fail
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub waiting: Waiting,
}

#[derive(Args)]
#[group(skip)]
#[command(
    mut_arg("table", |table| table.required(false).required_unless_present("change")),
    mut_arg("key", |key| key.required_unless_present("change"))
)]
pub struct Remove {
    #[command(flatten)]
    pub partition: Option<Partition>,
    /// In place of the table and the key: the id of the add that made the block
    #[arg(long, value_name = "ID", conflicts_with_all = ["table", "key", "key_string", "hex"])]
    pub change: Option<u64>,
    /// Why, for the log
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    #[command(flatten)]
    pub waiting: Waiting,
}

#[derive(Args)]
#[group(skip)]
pub struct Setting {
    /// enabled, writes, reads, range_reads, max_keys_per_table or max_keys_total
    #[arg(value_name = "SETTING", value_parser = SettingName, hide_possible_values = true)]
    pub name: String,
    /// Why, for the log
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

/// Offers the settings' names to the shell, and takes any text, since the daemon knows other names for them too.
#[derive(Clone)]
struct SettingName;

impl TypedValueParser for SettingName {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(SETTING_NAMES.into_iter().map(PossibleValue::new)))
    }
}

#[derive(Args)]
pub struct Partition {
    /// The table
    #[arg(value_name = "KEYSPACE.TABLE")]
    table: String,
    /// One value per partition key column: text as it is, anything else as cqlsh prints it
    #[arg(allow_negative_numbers = true, required_unless_present_any = ["key_string", "hex"])]
    key: Vec<String>,
    /// In place of KEY: the key as Cassandra's logs and nodetool print it
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["key", "hex"], allow_hyphen_values = true)]
    key_string: Option<String>,
    /// In place of KEY: the key's bytes
    #[arg(long, value_name = "BYTES", conflicts_with = "key")]
    hex: Option<String>,
}

impl Partition {
    pub fn into_table_and_key(self) -> (String, Key) {
        let key = if let Some(text) = self.key_string {
            Key::KeyString(text)
        } else if let Some(digits) = self.hex {
            Key::Hex(digits)
        } else {
            Key::Parts(self.key)
        };
        (self.table, key)
    }
}

#[derive(Args)]
pub struct Waiting {
    /// Return once the change is stored; `sync` waits for the rest
    #[arg(long)]
    pub no_wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    pub timeout: Duration,
}
