//! Reads a request to the proxy, and passes on exactly one: a second could name a host that nobody allowed.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use url::{Position, Url};

use super::address::Destination;

const MAX_HEAD: u64 = 64 << 10;
const MAX_CHUNK_LINE: u64 = 1 << 10;
/// These are about the connection to the proxy, or are written anew.
const NOT_PASSED_ON: [&str; 8] = [
    "host",
    "connection",
    "keep-alive",
    "upgrade",
    "proxy-connection",
    "proxy-authorization",
    "content-length",
    "transfer-encoding",
];

pub struct Request {
    pub destination: Destination,
    pub authorization: Option<String>,
    /// `None` for a tunnel.
    pub plain: Option<Plain>,
}

pub struct Plain {
    method: String,
    url: Url,
    headers: String,
    body: Body,
}

#[derive(Clone, Copy)]
enum Body {
    None,
    Sized(u64),
    Chunked,
}

/// The lines of a request or a response, up to the empty one.
pub async fn read_head(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<String>> {
    let (mut lines, mut left) = (Vec::new(), MAX_HEAD);
    loop {
        let line = read_line(reader, left).await?;
        if line.is_empty() {
            return Ok(lines);
        }
        left = left.saturating_sub(line.len() as u64 + 2);
        lines.push(line);
    }
}

async fn read_line(reader: &mut (impl AsyncBufRead + Unpin), limit: u64) -> io::Result<String> {
    let mut line = Vec::new();
    reader.take(limit).read_until(b'\n', &mut line).await?;
    match String::from_utf8_lossy(&line).strip_suffix("\r\n") {
        Some(line) if !line.contains(['\r', '\0']) => Ok(line.to_owned()),
        _ => Err(io::Error::other("what came is not HTTP")),
    }
}

impl Request {
    pub fn parse(head: &[String]) -> Option<Self> {
        let (first, lines) = head.split_first()?;
        let mut words = first.split(' ');
        let (method, target) = (words.next().filter(|word| is_token(word))?, words.next()?);

        let (mut headers, mut body, mut authorization) = (String::new(), Body::None, None);
        for line in lines {
            let (name, value) = line.split_once(':').filter(|(name, _)| is_token(name))?;
            let (name, value) = (name.to_ascii_lowercase(), value.trim());
            match (name.as_str(), body) {
                ("proxy-authorization", _) => authorization = Some(value.to_owned()),
                ("content-length", Body::None) => body = Body::Sized(value.parse().ok()?),
                ("transfer-encoding", Body::None) if value.eq_ignore_ascii_case("chunked") => {
                    body = Body::Chunked
                }
                ("content-length" | "transfer-encoding", _) => return None,
                _ => {}
            }
            if !NOT_PASSED_ON.contains(&name.as_str()) {
                headers += &format!("{line}\r\n");
            }
        }

        if method == "CONNECT" {
            return Some(Self {
                destination: Destination::of(&Url::parse(&format!("https://{target}")).ok()?)?,
                authorization,
                plain: None,
            });
        }
        let url = Url::parse(target)
            .ok()
            .filter(|url| url.scheme() == "http")?;
        Some(Self {
            destination: Destination::of(&url)?,
            authorization,
            plain: Some(Plain {
                method: method.to_owned(),
                url,
                headers,
                body,
            }),
        })
    }
}

fn is_token(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic())
}

impl Plain {
    /// The head to send on. `proxy_headers` are there if it goes to another proxy.
    pub fn head(&self, destination: &Destination, proxy_headers: Option<&str>) -> String {
        let host = &destination.url()[Position::BeforeHost..Position::AfterPort];
        let path = &self.url[Position::BeforePath..Position::AfterQuery];
        let origin = proxy_headers.map_or_else(String::new, |_| format!("http://{host}"));
        let framing = match self.body {
            Body::None => String::new(),
            Body::Sized(length) => format!("Content-Length: {length}\r\n"),
            Body::Chunked => "Transfer-Encoding: chunked\r\n".to_owned(),
        };
        format!(
            "{} {origin}{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{}{}{framing}\r\n",
            self.method,
            proxy_headers.unwrap_or_default(),
            self.headers
        )
    }

    pub async fn pass_body(
        &self,
        from: &mut (impl AsyncBufRead + Unpin),
        to: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<()> {
        match self.body {
            Body::None => Ok(()),
            Body::Sized(length) => pass_exactly(length, from, to).await,
            Body::Chunked => loop {
                let line = read_line(from, MAX_CHUNK_LINE).await?;
                let digits = line.split(';').next().unwrap_or_default().trim();
                let length = u64::from_str_radix(digits, 16).map_err(io::Error::other)?;
                to.write_all(format!("{length:x}\r\n").as_bytes()).await?;
                pass_exactly(length, from, to).await?;
                to.write_all(b"\r\n").await?;
                if length == 0 {
                    return Ok(());
                }
                read_line(from, 2).await?;
            },
        }
    }
}

async fn pass_exactly(
    length: u64,
    from: &mut (impl AsyncBufRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    if tokio::io::copy_buf(&mut from.take(length), to).await? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}
