//! JMX through a command. No argument has a character that means anything to a shell, so it may be behind ssh.

use std::{process::Stdio, time::Duration};

use cassmask_model::cql::TableName;

use super::{Jmx, JmxError, QUICK, SLOW, Sampled, Snapshot};
use crate::config::JmxConfig;

/// nodetool and `sjk` take a leading `-` for an option and a leading `@` for a file name. This control character hides
/// both from them, a shell passes it on, and `sjk` trims it off as white space.
const SHIELD: char = '\u{1f}';

fn is_shell_safe(word: &str) -> bool {
    word.chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-.:=,@/+%".contains(c))
}

/// The word that gives an MBean operation exactly this text, if there is a safe one.
pub(super) fn sjk_argument(text: &str) -> Option<String> {
    if text.is_empty() || !is_shell_safe(text) {
        return None;
    }
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric());
    Some(if is_plain {
        text.to_owned()
    } else {
        format!("{SHIELD}{text}")
    })
}

impl Jmx<'_> {
    pub(super) async fn nodetool(
        self,
        arguments: &[&str],
        timeout: Duration,
    ) -> Result<String, JmxError> {
        let failed =
            |words: &str| JmxError::Failed(self.address, words.chars().take(300).collect());
        let JmxConfig::Nodetool(command) = self.config else {
            return Err(failed("it is not set up for nodetool"));
        };
        if !arguments
            .iter()
            .all(|word| is_shell_safe(word.strip_prefix(SHIELD).unwrap_or(word)))
        {
            return Err(failed("a name is not safe to pass to a command"));
        }
        let mut words = command
            .iter()
            .map(|word| word.replace("{address}", &self.address.to_string()));
        let program = words.next().unwrap_or_default();
        let mut process = super::command(&program);
        let output = tokio::time::timeout(
            timeout,
            process
                .args(words)
                .args(arguments)
                .stdin(Stdio::null())
                .output(),
        )
        .await;
        let output = output
            .map_err(|_| JmxError::Unreachable(self.address, format!("{program} timed out")))?;
        let output = output.map_err(|error| failed(&format!("cannot run {program}: {error}")))?;
        let [out, errors] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        // `sjk` exits with 0 when its call fails.
        let complaint = errors.lines().find(|line| {
            line.contains("Exception")
                || line.starts_with("MBean not found")
                || line.starts_with("No such")
        });
        match complaint.or((!output.status.success()).then(|| {
            errors
                .lines()
                .chain(out.lines())
                .next()
                .unwrap_or("it gave no reason")
        })) {
            Some(line) if line.to_lowercase().contains("connect") => Err(JmxError::Unreachable(
                self.address,
                line.chars().take(300).collect(),
            )),
            Some(line) => Err(failed(line)),
            None => Ok(out.into_owned()),
        }
    }

    pub(super) async fn sjk(
        self,
        bean: &str,
        arguments: &[&str],
        timeout: Duration,
    ) -> Result<String, JmxError> {
        self.nodetool(
            &[&["sjk", "mx", "--quiet", "-b", bean], arguments].concat(),
            timeout,
        )
        .await
    }

    pub(super) async fn listed_snapshots(self) -> Result<Vec<Snapshot>, JmxError> {
        let listing = self.nodetool(&["listsnapshots"], SLOW).await?;
        if !listing.contains("Snapshot Details") {
            return Err(JmxError::Failed(
                self.address,
                "`listsnapshots` printed something else".into(),
            ));
        }
        Ok(parse_snapshots(&listing))
    }

    pub(super) async fn top_partitions(
        self,
        duration: Duration,
        limit: usize,
    ) -> Result<Vec<Sampled>, JmxError> {
        let (limit, millis) = (limit.to_string(), duration.as_millis().to_string());
        let listing = self
            .nodetool(
                &[
                    "toppartitions",
                    "-a",
                    "READS,WRITES",
                    "-s",
                    "1024",
                    "-k",
                    &limit,
                    &millis,
                ],
                duration + QUICK,
            )
            .await?;
        let (mut is_write, mut samples) = (false, Vec::new());
        for line in listing.lines() {
            if line.starts_with("Frequency of") {
                is_write = line.contains("writes");
            }
            // The table, the key, which may have spaces in it, the count and its error.
            let sample = || {
                let (table, rest) = line
                    .trim()
                    .split_once(' ')
                    .filter(|(table, _)| table.contains('.'))?;
                let (key, count) = rest.rsplit_once(' ')?.0.trim_end().rsplit_once(' ')?;
                Some(Sampled {
                    table: table.into(),
                    key: key.trim().into(),
                    is_write,
                    count: count.parse().ok()?,
                })
            };
            samples.extend(sample());
        }
        Ok(samples)
    }
}

/// The columns are padded to the width of their headings. That alone sets them apart, since a tag may have spaces.
fn parse_snapshots(listing: &str) -> Vec<Snapshot> {
    let mut lines = listing
        .lines()
        .skip_while(|line| !line.starts_with("Snapshot name"));
    let header = lines.next().unwrap_or_default();

    let snapshot = |line: &str| {
        let chars: Vec<char> = line.chars().collect();
        let word_under = |heading: &str| {
            let rest: String = chars.get(header.find(heading)?..)?.iter().collect();
            rest.split(' ').next().map(str::to_owned)
        };

        let tag: String = chars.get(..header.find("Keyspace name")?)?.iter().collect();
        let table = TableName::new(
            word_under("Keyspace name")?,
            word_under("Column family name")?,
        );
        Some(Snapshot::new(
            tag.trim_end(),
            table,
            &word_under("Creation time").unwrap_or_default(),
        ))
    };
    lines
        .take_while(|line| !line.starts_with("Total TrueDiskSpaceUsed"))
        .filter_map(snapshot)
        .collect()
}
