//! `denylist` and `sync`.

use cassmask_model::text::{count, grouped};
use cassmask_schemas::{
    Duration, Error,
    denylist::{
        self, Action, Change, DenylistStatus, Entry, HotPartition, Key, NodeStatus, Stage, Standing,
    },
    mbean::SyncId,
};
use clap::{Args, Subcommand};

use crate::{
    Context,
    output::{or_dash, paragraphs, seconds, table, time},
};

#[derive(Subcommand)]
#[command(
    before_help = "Example:\n  cassmaskctl denylist add shop.orders 42 --for 2h --reason 'hot partition'"
)]
pub enum Command {
    /// Deny a partition, and return when every live node refuses it
    Add {
        #[command(flatten)]
        partition: Partition,
        /// Why, for the list and the log
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Lift the block after this long
        #[arg(long = "for", value_name = "DURATION")]
        duration: Option<Duration>,
        /// Check it, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// Although every lookup through the table's indexes will fail
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Allow a partition again, and return when every live node serves it
    Remove {
        #[command(flatten)]
        partition: Partition,
        #[command(flatten)]
        waiting: Waiting,
    },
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
        /// How many, up to 1000
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Change a setting on every node, until it restarts
    Set {
        /// enabled, writes, reads, range_reads, max_keys_per_table or max_keys_total
        setting: String,
        /// true, false or a number
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Sample the busiest partitions on all nodes
    Top {
        /// How long to sample
        #[arg(long, default_value = "3s")]
        duration: Duration,
        /// How many to show, up to 100
        #[arg(long, default_value_t = 10)]
        limit: usize,
    },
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

#[derive(Args)]
pub struct Waiting {
    /// Return once the change is stored; `sync` waits for the rest
    #[arg(long)]
    no_wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    timeout: Duration,
}

impl Partition {
    fn into_parts(self) -> (String, Key) {
        (
            self.table,
            self.key_string
                .map(Key::KeyString)
                .or(self.hex.map(Key::Hex))
                .unwrap_or(Key::Parts(self.key)),
        )
    }
}

pub async fn dispatch(command: Command, context: &Context) -> Result<u8, Error> {
    let (Context { client, output, .. }, cluster) = (context, context.cluster.clone());
    let show_status = |status: DenylistStatus| {
        output
            .show(&status, nodes)
            .inspect(|_| output.findings(&status.findings))
    };
    match command {
        Command::Add {
            partition,
            reason,
            duration,
            dry_run,
            force,
            waiting: Waiting { no_wait, timeout },
        } => {
            let ((table, key), timeout) = (partition.into_parts(), Some(timeout));
            show_change(
                &client
                    .call(denylist::Add {
                        table,
                        key,
                        cluster,
                        reason,
                        duration,
                        no_wait,
                        timeout,
                        dry_run,
                        force,
                    })
                    .await?,
                context,
            )
        }
        Command::Remove {
            partition,
            waiting: Waiting { no_wait, timeout },
        } => {
            let (table, key) = partition.into_parts();
            show_change(
                &client
                    .call(denylist::Remove {
                        table,
                        key,
                        cluster,
                        no_wait,
                        timeout: Some(timeout),
                    })
                    .await?,
                context,
            )
        }
        Command::Check(partition) => {
            let (table, key) = partition.into_parts();
            let answer = client
                .call(denylist::Check {
                    table,
                    key,
                    cluster,
                })
                .await?;
            output.show(&answer, |it| {
                let detail = it
                    .detail
                    .as_ref()
                    .map_or(String::new(), |detail| format!("; {detail}"));
                format!(
                    "{} (token {}) is {}denied{detail}.",
                    it.partition.arguments(),
                    it.partition.token,
                    if it.denied { "" } else { "not " }
                )
            })?;
            Ok(u8::from(!answer.denied))
        }
        Command::List { table } => output.show(
            &client.call(denylist::List { table, cluster }).await?,
            |entries| listing(entries),
        ),
        Command::Reload { force } => {
            show_status(client.call(denylist::Reload { cluster, force }).await?)
        }
        Command::Status => show_status(client.call(denylist::Status { cluster }).await?),
        Command::Set { setting, value } => show_status(
            client
                .call(denylist::Set {
                    setting,
                    value,
                    cluster,
                })
                .await?,
        ),
        Command::Log { limit } => output.show(
            &client
                .call(denylist::Log {
                    cluster,
                    limit: Some(limit),
                })
                .await?,
            |changes| log(changes),
        ),
        Command::Top { duration, limit } => {
            let top = client
                .call(denylist::Top {
                    cluster,
                    duration: Some(duration),
                    limit: Some(limit),
                })
                .await?;
            output.findings(&top.warnings);
            let row =
                |it: &HotPartition| [grouped(it.reads), grouped(it.writes), it.command.clone()];
            output.show(&top, |top| match &top.partitions[..] {
                [] => format!("No partition was read or written in {duration}."),
                partitions => table(
                    ["READS", "WRITES", "TO BLOCK IT"],
                    partitions.iter().map(row),
                ),
            })
        }
    }
}

pub async fn sync(id: u64, timeout: Duration, context: &Context) -> Result<u8, Error> {
    let synced = context
        .client
        .call(SyncId {
            id,
            cluster: context.cluster.clone(),
            protocol_version: None,
            timeout: Some(timeout),
        })
        .await?;
    context.output.show(&synced, |it| {
        format!("Every change up to {} is processed.", it.id)
    })
}

fn show_change(change: &Change, context: &Context) -> Result<u8, Error> {
    context.output.findings(&change.warnings);
    context.output.show(change, |change| {
        let until = change.until.map_or(String::new(), |until| format!(" until {}", time(until)));
        let (what, id, token) = (change.partition.arguments() + &until, or_dash(change.change_id), &change.partition.token);
        let (verb, done, seen) = if change.action == Action::Add { ("deny", "Denied", "refused") } else { ("allow", "Allowed", "served") };
        let in_step = change.nodes.iter().filter(|node| node.standing == Standing::InStep).count();
        let headline = match change.stage {
            Stage::Planned => format!("Would {verb} {what} (token {token}). Nothing was changed."),
            Stage::Enforced if change.nodes.is_empty() => format!("Removed the row {what} (change {id})."),
            Stage::Enforced => {
                let took = seconds(change.milliseconds.unwrap_or(0) as f64 / 1000.0);
                format!("{done} {what} (token {token}, change {id}): {seen} by {in_step} of {}, in {took}.", count(change.nodes.len(), "node"))
            }
            _ => format!("Stored change {id}, to {verb} {what} (token {token}); `cassmaskctl sync {id}` waits until it is in force."),
        };
        let notes = change.nodes.iter().filter_map(|node| Some(format!("\n  {} is {}: {}", node.address, node.standing, node.detail.as_ref()?)));
        notes.fold(headline, |text, note| text + &note)
    })
}

fn listing(entries: &[Entry]) -> String {
    let row = |it: &Entry| {
        let note = it
            .problem
            .iter()
            .map(|problem| format!("[{problem}]"))
            .chain(it.reason.clone())
            .collect::<Vec<_>>()
            .join(" ");
        [
            it.partition.arguments(),
            it.partition.token.clone(),
            or_dash(it.until.map(time)),
            or_dash(it.author.as_ref()),
            note,
        ]
    };
    if entries.is_empty() {
        "No partition is denied.".into()
    } else {
        table(
            ["PARTITION", "TOKEN", "UNTIL", "BY", "REASON"],
            entries.iter().map(row),
        )
    }
}

fn log(changes: &[Change]) -> String {
    let row = |it: &Change| {
        let note = it
            .reason
            .iter()
            .chain(it.error.as_ref().map(|error| &error.message))
            .cloned()
            .collect::<Vec<_>>()
            .join("; ");
        [
            or_dash(it.change_id),
            time(it.at),
            it.author.clone(),
            it.action.to_string(),
            it.partition.arguments(),
            it.stage.to_string(),
            note,
        ]
    };
    if changes.is_empty() {
        "There are no changes.".into()
    } else {
        table(
            ["ID", "WHEN", "WHO", "WHAT", "PARTITION", "OUTCOME", "NOTE"],
            changes.iter().map(row),
        )
    }
}

fn nodes(status: &DenylistStatus) -> String {
    let row = |it: &NodeStatus| {
        let switches = it.settings.as_ref().map(|it| {
            let on = [
                (it.reads, "reads"),
                (it.writes, "writes"),
                (it.range_reads, "range_reads"),
            ]
            .into_iter()
            .filter(|(is_on, _)| *is_on && it.enabled);
            Some(on.map(|(_, name)| name).collect::<Vec<_>>().join(", "))
                .filter(|on| !on.is_empty())
                .unwrap_or("nothing".into())
        });
        let limits = it.settings.as_ref().map(|it| {
            format!(
                "{} a table, {} in all",
                it.max_keys_per_table, it.max_keys_total
            )
        });
        let loads = it
            .load_attempts
            .zip(it.load_successes)
            .map(|(attempts, successes)| format!("{attempts} / {successes}"));
        [
            it.node.address.clone(),
            it.node.standing.to_string(),
            or_dash(switches),
            or_dash(limits),
            or_dash(loads),
            it.node.detail.clone().unwrap_or_default(),
        ]
    };
    paragraphs([
        format!(
            "{} denied; changes processed up to {} of {}.",
            count(status.keys, "partition"),
            status.last_processed,
            status.last_change
        ),
        table(
            [
                "NODE",
                "STATE",
                "BLOCKS",
                "KEY LIMITS",
                "LOAD ATTEMPTS / SUCCESSES",
                "NOTE",
            ],
            status.nodes.iter().map(row),
        ),
    ])
}
