//! A stand-in for brokers that cannot be run here: a real one, behind a script of their limits.

use std::any::Any;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use rumqttc::v5::mqttbytes::v5::Packet;

use crate::support::{Mosquitto, Service};

/// What becomes of a packet from a client.
pub enum Deed {
    Pass,
    /// The client gets these bytes, and the broker nothing.
    Answer(Vec<u8>),
    HangUp,
    /// The client gets a DISCONNECT with this reason code.
    Dismiss(u8),
}

pub struct Scripted {
    pub url: String,
    /// The port of the broker behind the script.
    pub port: u16,
    _broker: Box<dyn Any>,
}

impl Scripted {
    /// `script` rules on each packet from a client, which must speak MQTT 5.
    pub fn start(script: fn(&Packet) -> Deed) -> Self {
        let (broker, port) = Service::embedded(&["--topic", "nothing"]);
        Self::in_front_of(Box::new(broker), port, script)
    }

    /// For a test that needs every message to outlast many reconnections in quick succession.
    pub fn with_mosquitto(script: fn(&Packet) -> Deed) -> Self {
        let broker = Mosquitto::start();
        let port = broker.port;
        Self::in_front_of(Box::new(broker), port, script)
    }

    fn in_front_of(broker: Box<dyn Any>, port: u16, script: fn(&Packet) -> Deed) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("mqtt://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                thread::spawn(move || relay(client, port, script));
            }
        });
        Self { url, port, _broker: broker }
    }
}

fn relay(mut client: TcpStream, port: u16, script: fn(&Packet) -> Deed) -> io::Result<()> {
    let mut broker = TcpStream::connect(("127.0.0.1", port))?;
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    let to_client = Arc::new(Mutex::new(client.try_clone()?));
    let (mut from_broker, shared) = (broker.try_clone()?, to_client.clone());
    thread::spawn(move || -> io::Result<()> {
        loop {
            let packet = read_packet(&mut from_broker)?;
            shared.lock().unwrap().write_all(&packet)?;
        }
    });
    while let Ok(bytes) = read_packet(&mut client) {
        match Packet::read(&mut bytes[..].into(), None).map_or(Deed::Pass, |read| script(&read)) {
            Deed::Pass => broker.write_all(&bytes)?,
            Deed::Answer(answer) => to_client.lock().unwrap().write_all(&answer)?,
            Deed::HangUp => break,
            Deed::Dismiss(code) => {
                to_client.lock().unwrap().write_all(&[0xe0, 2, code, 0])?;
                // Closing with bytes unread would reset the connection, and might lose the code.
                let _ = io::copy(&mut client, &mut io::sink());
                break;
            }
        }
    }
    let _ = client.shutdown(Shutdown::Both);
    broker.shutdown(Shutdown::Both)
}

fn read_packet(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut packet = vec![0; 2];
    stream.read_exact(&mut packet)?;
    while packet[packet.len() - 1] >= 0x80 {
        let mut digit = [0];
        stream.read_exact(&mut digit)?;
        packet.extend(digit);
    }
    let length =
        packet[1..].iter().rev().fold(0, |sum, digit| sum << 7 | usize::from(digit & 0x7f));
    let header = packet.len();
    packet.resize(header + length, 0);
    stream.read_exact(&mut packet[header..])?;
    Ok(packet)
}
