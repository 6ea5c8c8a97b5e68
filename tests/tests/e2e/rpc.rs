//! JSON-RPC itself: ids, and the limits on what clients can make the daemon hold.

use std::{
    io::{Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
    sync::Arc,
};

use cassmask_tests::{
    Scene, Value, Version, certs, json,
    process::{self, free_port},
    wait_until,
};

use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::shared;

const TOKEN: &str = "a token that is long enough for the tests";
const MEGABYTE: usize = 1_000_000;

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

/// A client that can stop in the middle of a request.
struct Client {
    stream: Box<dyn Stream>,
    is_websocket: bool,
}

impl Client {
    fn on_socket(scene: &Scene<'_>) -> Self {
        Self {
            stream: Box::new(UnixStream::connect(scene.socket()).unwrap()),
            is_websocket: false,
        }
    }

    fn on_tcp(port: u16) -> Self {
        let ca = CertificateDer::from_pem_file(certs::path("ca.pem")).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(ca).unwrap();

        let provider = Arc::new(aws_lc_rs::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();

        let tls = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
        let tcp = TcpStream::connect(("127.0.0.1", port)).unwrap();
        Self {
            stream: Box::new(StreamOwned::new(tls, tcp)),
            is_websocket: false,
        }
    }

    fn upgraded(mut self) -> Self {
        let headers = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
            Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
        write!(
            self.stream,
            "GET / HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n{headers}\r\n\r\n"
        )
        .unwrap();
        assert!(self.read_headers().starts_with("HTTP/1.1 101"));
        Self {
            is_websocket: true,
            ..self
        }
    }

    /// Announces a request of `length` bytes, and sends these. The daemon may hang up on it meanwhile.
    fn begin(&mut self, length: usize, bytes: &[u8]) {
        let header = if self.is_websocket {
            // A whole text frame with a 64-bit length, masked with zeros.
            [&[0x81, 0xff][..], &(length as u64).to_be_bytes(), &[0; 4]].concat()
        } else {
            let headers =
                format!("Authorization: Bearer {TOKEN}\r\nContent-Type: application/json");
            format!("POST / HTTP/1.1\r\nHost: x\r\n{headers}\r\nContent-Length: {length}\r\n\r\n")
                .into_bytes()
        };
        _ = self
            .stream
            .write_all(&header)
            .and_then(|()| self.stream.write_all(bytes));
    }

    fn ask(&mut self, request: &str) -> String {
        self.begin(request.len(), request.as_bytes());
        self.response()
    }

    fn response(&mut self) -> String {
        let length = if self.is_websocket {
            match self.read(2)[1] {
                126 => u16::from_be_bytes(self.read(2).try_into().unwrap()).into(),
                length => length.into(),
            }
        } else {
            let headers = self.read_headers();
            headers
                .lines()
                .find_map(|line| line.strip_prefix("content-length: "))
                .unwrap()
                .parse()
                .unwrap()
        };
        String::from_utf8(self.read(length)).unwrap()
    }

    fn read_headers(&mut self) -> String {
        let mut headers = Vec::new();
        while !headers.ends_with(b"\r\n\r\n") {
            headers.extend(self.read(1));
        }
        String::from_utf8(headers).unwrap()
    }

    fn read(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.stream.read_exact(&mut bytes).unwrap();
        bytes
    }
}

fn call(id: &str) -> String {
    format!(r#"{{"jsonrpc": "2.0", "id": {id}, "method": "run.list"}}"#)
}

fn answer(id: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":[]}}"#)
}

fn error_code(response: &str) -> Value {
    serde_json::from_str::<Value>(response).unwrap()["error"]["code"].take()
}

fn peak_memory_mib(scene: &Scene<'_>) -> usize {
    process::peak_memory_kib(scene.pid()) / 1024
}

#[test]
fn every_legal_id_comes_back_as_it_was_sent_and_any_other_is_an_error() {
    let mut scene = shared(Version::V5);
    scene.start();
    let ids = [
        "-1",
        "1.5",
        "0",
        "-0",
        "1e400",
        "18446744073709551616",
        "null",
        r#""-1""#,
        r#""a\"\u00e9""#,
    ];

    for mut client in [
        Client::on_socket(&scene),
        Client::on_socket(&scene).upgraded(),
    ] {
        for id in ids {
            assert_eq!(client.ask(&call(id)), answer(id));
        }
        let notification = r#"{"jsonrpc": "2.0", "method": "run.list"}"#;
        let batch = format!("[{notification}, {}]", ids.map(call).join(", "));
        assert_eq!(
            client.ask(&batch),
            format!("[{}]", ids.map(answer).join(","))
        );

        for (request, code) in [
            (call("true"), -32600),
            (call("[1]"), -32600),
            (call("{}"), -32600),
            (call("1, \"id\": 2"), -32600),
            (call("-1").replace("2.0", "1.0"), -32600),
            (call("-1").replace("run.list", "run.nothing"), -32601),
            (call("-"), -32700),
            ("[]".into(), -32600),
            ("7".into(), -32600),
            (call("1") + &" ".repeat(2 * MEGABYTE), -32007),
        ] {
            assert_eq!(
                error_code(&client.ask(&request)),
                code,
                "{}",
                request.trim_end()
            );
        }
    }
}

#[test]
fn a_websocket_change_goes_on_if_its_client_hangs_up_at_once() {
    let mut scene = shared(Version::V5);
    scene.set("jobs.j.schedule", "@yearly").start();
    let request =
        json!({"jsonrpc": "2.0", "id": 1, "method": "job.pause", "params": ["j"]}).to_string();

    Client::on_socket(&scene)
        .upgraded()
        .begin(request.len(), request.as_bytes());

    wait_until("the job to be paused", || {
        scene.json("job list")[0]["paused"] == true
    });
}

#[test]
fn unfinished_requests_take_bounded_memory_and_hold_up_no_other_client() {
    let mut scene = shared(Version::V5);
    let port = free_port();
    scene.write("token", TOKEN);
    let tcp = json!({
        "listen": format!("127.0.0.1:{port}"), "token_file": "token",
        "cert_file": certs::path("named.pem"), "key_file": certs::path("named.key"),
    });
    scene.set("tcp", tcp).start().ok("status");
    let before = peak_memory_mib(&scene);
    let ways: [&dyn Fn() -> Client; 4] = [
        &|| Client::on_socket(&scene),
        &|| Client::on_socket(&scene).upgraded(),
        &|| Client::on_tcp(port),
        &|| Client::on_tcp(port).upgraded(),
    ];
    let padding = vec![b' '; MEGABYTE - 1];
    let large_call = call("1") + &" ".repeat(MEGABYTE);

    process::raise_open_file_limit();
    let mut stalled = Vec::new();
    for connect in ways.iter().cycle().take(500) {
        let mut client = connect();
        client.begin(MEGABYTE, &padding);
        stalled.push(client);
    }

    for connect in ways {
        assert_eq!(connect().ask(&call("1")), answer("1"));
    }
    scene.ok("status");
    let growth = peak_memory_mib(&scene) - before;
    assert!(growth < 150, "{growth} MiB");

    // The first of each way were let in, and are given up on. By the hundredth client the budget was spent.
    for client in &mut stalled[..4] {
        assert!(client.response().contains("did not arrive within 10 s"));
    }
    for client in &mut stalled[100..102] {
        assert!(client.response().contains("hold all of the 32 MiB"));
    }
    drop(stalled);
    for connect in [ways[0], ways[1], ways[2]] {
        wait_until("the budget to come back", || {
            connect().ask(&large_call) == answer("1")
        });
    }
}
