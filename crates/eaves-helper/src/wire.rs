//! Sends and receives messages. Each is one line of JSON that includes the protocol's version.

use std::io::{self, BufRead, Read, Write};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
/// This is enough for a request that sets every prefetcher of 8,192 CPUs.
const MAX_LINE_BYTES: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope<Body> {
    version: u32,
    body: Body,
}

pub fn send(to: &mut impl Write, body: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(&Envelope { version: VERSION, body })?;
    line.push(b'\n');
    to.write_all(&line)
}

/// Returns `None` once the other side has closed the connection. A malformed message gives
/// `InvalidData`.
pub fn receive<Body: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<Option<Body>> {
    let invalid = |problem: String| io::Error::new(io::ErrorKind::InvalidData, problem);
    let mut line = Vec::new();
    match from.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? {
        0 => return Ok(None),
        _ if line.ends_with(b"\n") => {}
        _ => return Err(invalid("it has no line end within the limit of 4 MiB".into())),
    }
    // The parser's own message would quote the caller's text, and so carry it into the log.
    let malformed =
        |error: serde_json::Error| invalid(format!("it is malformed at byte {}", error.column()));
    match serde_json::from_slice::<Envelope<IgnoredAny>>(&line).map_err(malformed)?.version {
        VERSION => {
            Ok(Some(serde_json::from_slice::<Envelope<Body>>(&line).map_err(malformed)?.body))
        }
        other => Err(invalid(format!(
            "it has protocol version {other}, and this side has version {VERSION}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::protocol::{Request, Setting};

    fn parse(line: &str) -> io::Result<Option<Request>> {
        receive(&mut line.as_bytes())
    }

    #[test]
    fn only_the_listed_requests_are_understood() {
        let line = |body: &str| format!("{{\"version\":1,\"body\":{body}}}\n");
        let off = parse(&line(r#"{"set":[{"smt":{"on":false}}]}"#)).unwrap();
        assert_eq!(off, Some(Request::Set(vec![Setting::Smt { on: false }])));
        for body in [
            r#"{"set":[{"smt":{"on":"forceoff"}}]}"#,
            r#"{"set":[{"smt":{"on":false,"path":"/etc/passwd"}}]}"#,
            r#"{"set":[{"governor":{"policy":"../..","governor":"powersave"}}]}"#,
            r#"{"set":[{"governor":{"policy":0,"governor":"mine"}}]}"#,
            r#"{"set":[{"limits":{"policy":-1,"min_khz":1,"max_khz":1}}]}"#,
            r#"{"read":[{"register":{"cpu":0,"register":16}}]}"#,
            r#""reboot""#,
            &"[".repeat(100_000),
        ] {
            let error = parse(&line(body)).unwrap_err();
            assert!(error.to_string().starts_with("it is malformed at byte"), "{body}: {error}");
        }
    }

    #[test]
    fn a_cut_an_endless_and_a_newer_message_are_refused() {
        assert!(parse(r#"{"version":1,"body":"keep"}"#).is_err());
        assert!(receive::<Request>(&mut io::BufReader::new(io::repeat(b' '))).is_err());
        let newer = parse("{\"version\":2,\"body\":\"new\"}\n").unwrap_err();
        assert!(newer.to_string().contains("version 2"));
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn a_damaged_request_is_refused_or_is_a_request(policy: u32, place in 0usize..70, byte: u8) {
            let request = Request::Set(vec![Setting::Limits { policy, min_khz: 1, max_khz: 2 }]);
            let mut line = Vec::new();
            send(&mut line, &request).unwrap();
            prop_assert_eq!(receive(&mut &line[..]).unwrap(), Some(request));
            line[place] = byte;
            match receive::<Request>(&mut &line[..]) {
                Ok(read) => prop_assert!(matches!(read, Some(Request::Set(_))), "{read:?}"),
                Err(error) => prop_assert_eq!(error.kind(), io::ErrorKind::InvalidData),
            }
        }
    }
}
