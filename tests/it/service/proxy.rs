//! A network that a test can cut or stall.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

/// One connection: both its sockets, and whether each direction swallows what it is given.
struct Pipe {
    sockets: [TcpStream; 2],
    swallows: [AtomicBool; 2],
}

/// Forwards connections to a port of loopback.
pub struct Proxy {
    port: u16,
    pipes: Arc<Mutex<Vec<Arc<Pipe>>>>,
}

impl Proxy {
    pub fn to(broker: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), pipes: Arc::default() };
        let pipes = Arc::downgrade(&proxy.pipes);
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let Some(pipes) = pipes.upgrade() else { break };
                let sockets = [client, TcpStream::connect(("127.0.0.1", broker)).unwrap()];
                let pipe = Arc::new(Pipe { sockets, swallows: Default::default() });
                pipes.lock().unwrap().push(pipe.clone());
                for (from, pipe) in [(0, pipe.clone()), (1, pipe)] {
                    thread::spawn(move || pipe.forward(from));
                }
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("mqtt://127.0.0.1:{}", self.port)
    }

    /// Closes the present connections.
    pub fn cut(&self) {
        self.pipes.lock().unwrap().drain(..).for_each(|pipe| pipe.close());
    }

    /// Loses what is sent on the present connections, towards the broker and from it, and leaves them open.
    pub fn swallow(&self, directions: [bool; 2]) {
        for pipe in self.pipes.lock().unwrap().iter() {
            pipe.swallows
                .iter()
                .zip(directions)
                .for_each(|(flag, on)| flag.store(on, Ordering::SeqCst));
        }
    }
}

impl Pipe {
    fn forward(&self, from: usize) {
        let (mut source, mut sink) = (&self.sockets[from], &self.sockets[1 - from]);
        let _ = sink.set_nodelay(true);
        let swallows = || self.swallows[from].load(Ordering::SeqCst);
        let mut buffer = [0; 16_384];
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            if !swallows() && sink.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        if !swallows() {
            self.close();
        }
    }

    fn close(&self) {
        for socket in &self.sockets {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}
