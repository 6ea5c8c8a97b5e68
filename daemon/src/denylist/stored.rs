//! Converts a change between the API's types and the store's.

use cassmask_model as model;
use cassmask_schemas::{Code, Error, Finding, Severity, denylist as wire};

use crate::store::change as stored;

impl From<wire::Change> for stored::Change {
    fn from(change: wire::Change) -> Self {
        Self {
            change_id: change.change_id,
            action: change.action.into(),
            partition: change.partition.into(),
            author: change.author,
            reason: change.reason,
            made_at: change.at,
            until: change.until,
            stage: change.stage.into(),
            error: change.error.map(Into::into),
            nodes: change.nodes.into_iter().map(Into::into).collect(),
            milliseconds: change.milliseconds,
            warnings: change.warnings.into_iter().map(stored_finding).collect(),
        }
    }
}

impl From<stored::Change> for wire::Change {
    fn from(change: stored::Change) -> Self {
        Self {
            change_id: change.change_id,
            action: change.action.into(),
            partition: change.partition.into(),
            author: change.author,
            reason: change.reason,
            at: change.made_at,
            until: change.until,
            stage: change.stage.into(),
            error: change.error.map(Into::into),
            nodes: change.nodes.into_iter().map(Into::into).collect(),
            milliseconds: change.milliseconds,
            warnings: Finding::all(change.warnings),
        }
    }
}

impl From<stored::SettingChange> for wire::SettingChange {
    fn from(change: stored::SettingChange) -> Self {
        let action = match change.value {
            Some(_) => wire::SettingAction::Set,
            None => wire::SettingAction::Unset,
        };
        Self {
            action,
            setting: change.setting,
            value: change.value.unwrap_or_default(),
            author: change.author,
            reason: change.reason,
            at: change.made_at,
            stage: change.stage.into(),
            error: change.error.map(Into::into),
        }
    }
}

impl From<wire::Partition> for stored::Partition {
    fn from(partition: wire::Partition) -> Self {
        Self {
            keyspace: partition.keyspace,
            table: partition.table,
            name: partition.name,
            key: partition.key,
            hex: partition.hex,
            token: partition.token,
        }
    }
}

impl From<stored::Partition> for wire::Partition {
    fn from(partition: stored::Partition) -> Self {
        Self {
            keyspace: partition.keyspace,
            table: partition.table,
            name: partition.name,
            key: partition.key,
            hex: partition.hex,
            token: partition.token,
        }
    }
}

impl From<wire::NodeStanding> for stored::NodeResult {
    fn from(node: wire::NodeStanding) -> Self {
        Self {
            address: node.address,
            state: node.standing.into(),
            detail: node.detail,
        }
    }
}

impl From<stored::NodeResult> for wire::NodeStanding {
    fn from(node: stored::NodeResult) -> Self {
        Self {
            address: node.address,
            standing: node.state.into(),
            detail: node.detail,
        }
    }
}

impl From<Error> for stored::Failure {
    fn from(error: Error) -> Self {
        Self {
            code: stored_code(error.code),
            message: error.message,
            hint: error.hint,
            change_id: error.change_id,
            findings: error.findings.into_iter().map(stored_finding).collect(),
        }
    }
}

impl From<stored::Failure> for Error {
    fn from(failure: stored::Failure) -> Self {
        Self {
            code: failure.code.into(),
            message: failure.message,
            hint: failure.hint,
            change_id: failure.change_id,
            findings: Finding::all(failure.findings),
        }
    }
}

impl From<wire::Action> for stored::Action {
    fn from(action: wire::Action) -> Self {
        match action {
            wire::Action::Add => Self::Add,
            wire::Action::Remove => Self::Remove,
            wire::Action::Expire => Self::Expire,
        }
    }
}

impl From<stored::Action> for wire::Action {
    fn from(action: stored::Action) -> Self {
        match action {
            stored::Action::Add => Self::Add,
            stored::Action::Remove => Self::Remove,
            stored::Action::Expire => Self::Expire,
        }
    }
}

impl From<wire::Stage> for stored::Stage {
    fn from(stage: wire::Stage) -> Self {
        match stage {
            wire::Stage::Planned => Self::Planned,
            wire::Stage::Recorded => Self::Recorded,
            wire::Stage::Stored => Self::Stored,
            wire::Stage::Enforced => Self::Enforced,
            wire::Stage::Superseded => Self::Superseded,
            wire::Stage::Failed => Self::Failed,
        }
    }
}

impl From<stored::Stage> for wire::Stage {
    fn from(stage: stored::Stage) -> Self {
        match stage {
            stored::Stage::Planned => Self::Planned,
            stored::Stage::Recorded => Self::Recorded,
            stored::Stage::Stored => Self::Stored,
            stored::Stage::Enforced => Self::Enforced,
            stored::Stage::Superseded => Self::Superseded,
            stored::Stage::Failed => Self::Failed,
        }
    }
}

impl From<wire::Standing> for stored::NodeState {
    fn from(state: wire::Standing) -> Self {
        match state {
            wire::Standing::InStep => Self::InStep,
            wire::Standing::OutOfStep => Self::OutOfStep,
            wire::Standing::Off => Self::Off,
            wire::Standing::Down => Self::Down,
            wire::Standing::Unreachable => Self::Unreachable,
        }
    }
}

impl From<stored::NodeState> for wire::Standing {
    fn from(state: stored::NodeState) -> Self {
        match state {
            stored::NodeState::InStep => Self::InStep,
            stored::NodeState::OutOfStep => Self::OutOfStep,
            stored::NodeState::Off => Self::Off,
            stored::NodeState::Down => Self::Down,
            stored::NodeState::Unreachable => Self::Unreachable,
        }
    }
}

fn stored_code(code: Code) -> model::Code {
    match code {
        Code::Usage => model::Code::Usage,
        Code::Unreachable => model::Code::Unreachable,
        Code::Refused => model::Code::Refused,
        Code::Failed => model::Code::Failed,
        Code::Incomplete => model::Code::Incomplete,
        Code::Timeout => model::Code::Timeout,
        Code::NotAllowed => model::Code::NotAllowed,
        Code::Internal => model::Code::Internal,
    }
}

fn stored_finding(finding: Finding) -> model::Finding {
    let severity = match finding.severity {
        Severity::Error => model::Severity::Error,
        Severity::Warning => model::Severity::Warning,
    };
    model::Finding {
        severity,
        message: finding.message,
        place: finding.place,
        hint: finding.hint,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A failed change as format 1 has it, with every optional field set.
    const FAILED_CHANGE: &str = concat!(
        r#"{"change_id":3,"action":"expire","keyspace":"shop","table":"t","name":"shop.t","#,
        r#""key":["42"],"hex":"0000002a","token":"-7","author":"root","reason":"hot","#,
        r#""at":"2026-12-31T02:30:00Z","until":"2026-12-31T04:30:00Z","stage":"failed","#,
        r#""error":{"code":"not_allowed","message":"m","hint":"h","change_id":3,"#,
        r#""findings":[{"severity":"error","message":"f","place":"p","hint":"g"}]},"#,
        r#""nodes":[{"address":"10.0.0.1","standing":"out_of_step","detail":"d"}],"#,
        r#""milliseconds":20,"#,
        r#""warnings":[{"severity":"warning","message":"w","place":null,"hint":null}]}"#,
    );

    #[test]
    fn a_change_keeps_its_json_through_both_conversions() {
        let read: stored::Change = serde_json::from_str(FAILED_CHANGE).unwrap();

        let sent = wire::Change::from(read);
        assert_eq!(serde_json::to_string(&sent).unwrap(), FAILED_CHANGE);

        let saved = stored::Change::from(sent);
        assert_eq!(serde_json::to_string(&saved).unwrap(), FAILED_CHANGE);
    }
}
