//! The system calls that the standard library lacks.
#![allow(unsafe_code, reason = "these calls have no safe wrapper here")]

use std::io;
use std::mem::{size_of, zeroed};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use tokio::process::Command;

const DESCRIPTOR: u32 = size_of::<RawFd>() as u32;

fn checked<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() {
        return Err(io::Error::last_os_error());
    }
    Ok(result)
}

/// A TCP socket, or for netlink one that lists sockets.
pub fn socket(family: i32) -> io::Result<OwnedFd> {
    let (kind, protocol) = match family {
        libc::AF_NETLINK => (libc::SOCK_DGRAM, libc::NETLINK_SOCK_DIAG),
        _ => (libc::SOCK_STREAM, 0),
    };
    let kind = kind | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    // SAFETY: the call takes no pointer, and nothing else owns the new descriptor.
    unsafe {
        Ok(OwnedFd::from_raw_fd(checked(libc::socket(
            family, kind, protocol,
        ))?))
    }
}

/// Has `command` enter `namespaces`, in order. If it cannot, it does not run.
pub fn enter_first(command: &mut Command, namespaces: Arc<[OwnedFd]>) {
    // SAFETY: between fork and exec this only calls `setns`. It takes no lock and no memory.
    unsafe {
        command.pre_exec(move || {
            namespaces
                .iter()
                .try_for_each(|namespace| checked(libc::setns(namespace.as_raw_fd(), 0)).map(drop))
        })
    };
}

/// Calls `transfer` with a message of one byte that has room for one descriptor.
fn with_message<T>(transfer: impl FnOnce(&mut libc::msghdr) -> T) -> T {
    let (mut byte, mut control) = (0_u8, [0_u64; 4]);
    let mut data = libc::iovec {
        iov_base: (&raw mut byte).cast(),
        iov_len: 1,
    };
    // SAFETY: all zeroes are an empty message, and `CMSG_SPACE` only computes a length, of at most 24.
    let (mut message, space) = unsafe { (zeroed::<libc::msghdr>(), libc::CMSG_SPACE(DESCRIPTOR)) };
    message.msg_iov = &raw mut data;
    message.msg_iovlen = 1;
    message.msg_control = control.as_mut_ptr().cast();
    message.msg_controllen = space as _;
    transfer(&mut message)
}

pub fn send(channel: &UnixStream, descriptor: &OwnedFd) -> io::Result<()> {
    // SAFETY: the message's buffers outlive the call, and have room for the header and the descriptor.
    with_message(|message| unsafe {
        let header = libc::CMSG_FIRSTHDR(message);
        (*header).cmsg_level = libc::SOL_SOCKET;
        (*header).cmsg_type = libc::SCM_RIGHTS;
        (*header).cmsg_len = libc::CMSG_LEN(DESCRIPTOR) as _;
        let slot = libc::CMSG_DATA(header).cast::<RawFd>();
        slot.write_unaligned(descriptor.as_raw_fd());
        checked(libc::sendmsg(channel.as_raw_fd(), message, 0)).map(drop)
    })
}

/// `None` if the message has no descriptor.
pub fn receive(channel: &UnixStream) -> io::Result<Option<OwnedFd>> {
    // SAFETY: the message's buffers outlive the call. A header of this type is followed by a new descriptor.
    with_message(|message| unsafe {
        loop {
            match checked(libc::recvmsg(
                channel.as_raw_fd(),
                message,
                libc::MSG_CMSG_CLOEXEC,
            )) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(_) => break,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        let header = libc::CMSG_FIRSTHDR(message);
        if header.is_null() || (*header).cmsg_type != libc::SCM_RIGHTS {
            return Ok(None);
        }
        let slot = libc::CMSG_DATA(header).cast::<RawFd>();
        Ok(Some(OwnedFd::from_raw_fd(slot.read_unaligned())))
    })
}
