//! Finds and signals the processes of trees. A tree is named by its leader, whose id is also its session's.
//! Whatever lists the members reads the process table, and so belongs on the blocking pool.

use std::time::Duration;

use rustix::process::{self, Pid, Signal};

/// How long a tree has to clean up before it is killed.
pub const GRACE: Duration = Duration::from_millis(250);

fn pid(raw: u32) -> Option<Pid> {
    Pid::from_raw(raw.try_into().ok()?)
}

pub fn group_runs(leader: u32) -> bool {
    pid(leader).is_some_and(|group| process::test_kill_process_group(group).is_ok())
}

/// Trees that were asked to end, and have a moment to clean up.
pub struct Terminating {
    leaders: Vec<u32>,
    /// Listed first: once a parent is gone, a child in another session cannot be traced.
    known: Vec<u32>,
}

pub fn terminate(leaders: Vec<u32>) -> Terminating {
    let known = members(&leaders, &[]);
    signal(&leaders, &known, Signal::TERM);
    Terminating { leaders, known }
}

impl Terminating {
    pub fn kill(self) {
        signal(
            &self.leaders,
            &members(&self.leaders, &self.known),
            Signal::KILL,
        );
    }
}

/// Halts the leader's group at once, without a look at the process table. Its children can still be traced.
pub fn freeze(leader: u32) {
    signal(&[leader], &[], Signal::STOP);
}

pub fn kill(leader: u32) {
    signal(&[leader], &members(&[leader], &[]), Signal::KILL);
}

fn signal(leaders: &[u32], members: &[u32], signal: Signal) {
    // A process that has ended meanwhile is no fault.
    for group in leaders.iter().filter_map(|raw| pid(*raw)) {
        let _ = process::kill_process_group(group, signal);
    }
    for member in members.iter().filter_map(|raw| pid(*raw)) {
        let _ = process::kill_process(member, signal);
    }
}

/// The leaders' sessions, the `known` members and their descendants. The process group alone would miss the
/// children of `timeout`, `setsid` and shells with job control.
pub fn members(leaders: &[u32], known: &[u32]) -> Vec<u32> {
    let all = processes();
    let seeds = all
        .iter()
        .filter(|process| leaders.contains(&process.session) || known.contains(&process.id));
    let mut members: Vec<_> = seeds.map(|process| process.id).collect();
    let mut next = 0;
    while let Some(&parent) = members.get(next) {
        let children = all
            .iter()
            .filter(|process| process.parent == parent && !members.contains(&process.id));
        members.extend(children.map(|process| process.id).collect::<Vec<_>>());
        next += 1;
    }
    members
}

struct Process {
    id: u32,
    parent: u32,
    session: u32,
}

#[cfg(target_os = "linux")]
fn processes() -> Vec<Process> {
    let describe = |entry: std::fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // After the name come the state, the parent, the group and the session.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        Some(Process {
            id,
            parent: fields.nth(1)?.parse().ok()?,
            session: fields.nth(1)?.parse().ok()?,
        })
    };
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(describe)
        .collect()
}

#[cfg(not(target_os = "linux"))]
fn processes() -> Vec<Process> {
    let describe = |line: &str| {
        let mut fields = line.split_whitespace().map(|field| field.parse().ok());
        let (id, parent) = (fields.next()??, fields.next()??);
        let session = process::getsid(Some(pid(id)?))
            .ok()?
            .as_raw_nonzero()
            .get()
            .unsigned_abs();
        Some(Process {
            id,
            parent,
            session,
        })
    };
    let listing = std::process::Command::new("/bin/ps")
        .args(["-A", "-o", "pid=", "-o", "ppid="])
        .env_clear()
        .output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(describe)
        .collect()
}
