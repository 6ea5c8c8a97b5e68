//! Puts advice about configuration keys into terms of the options that stand for them with `--host`.

const TUNNEL_OPTION: &str = "--tunnel 'ssh -W localhost:{port} {address}'";

/// A longer phrase comes before those that are part of it.
#[rustfmt::skip]
const PHRASES: [(&str, &str); 18] = [
    (r#"`jmx: {tunnel: [ssh, -W, "localhost:{port}", "{address}"]}`"#, TUNNEL_OPTION),
    (r#"tunnel: [ssh, -W, "localhost:{port}", "{address}"]"#, TUNNEL_OPTION),
    ("check `jmx` in the configuration", "check the options for JMX"),
    ("add `jmx: {}` to the cluster in the configuration", "leave out --no-jmx"),
    ("add `jmx: {}` to the cluster", "leave out --no-jmx"),
    ("with `jmx` in the configuration", "without --no-jmx"),
    ("under `jmx.tls`, ", ""),
    ("under `jmx`, ", ""),
    (" under `jmx`", ""),
    ("under `tls`, ", ""),
    ("`host: localhost`", "--jmx-host localhost"),
    ("`hosts`", "--host"),
    ("`tunnel`", "--tunnel"),
    ("`local_datacenter`", "--local-datacenter"),
    ("`direct_connection: true`", "--direct-connection"),
    ("`server_name: NAME`", "--server-name"),
    ("`verify_name: false`", "--no-verify-name"),
    ("`jmx` has both `jolokia` and `nodetool`", "both --jolokia and --nodetool are given"),
];

/// Each of these keys has one option for CQL, and one for JMX.
const KEYS: [&str; 7] = [
    "port",
    "username",
    "password_file",
    "tls",
    "ca_file",
    "cert_file",
    "key_file",
];

pub fn in_terms_of_options(advice: &str) -> String {
    // No change is remembered that `sync` could wait for.
    if advice.contains("`cassmaskctl sync ") {
        return "repeat the command, with a longer --timeout".into();
    }

    let prefix = if advice.contains("under `jmx") {
        "--jmx-"
    } else {
        "--"
    };

    let mut text = advice.to_owned();
    for (phrase, replacement) in PHRASES {
        text = text.replace(phrase, replacement);
    }
    for key in KEYS {
        let option = format!("{prefix}{}", key.replace('_', "-"));
        text = text.replace(&format!("`{key}`"), &option);
    }
    text
}
