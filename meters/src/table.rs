//! The list of meters.

macro_rules! meters {
    ($($topic:literal { $($variant:ident $name:literal $(peak $peak:literal)? $meaning:literal)* })*) => {
        /// A count that only grows, or a level that has a peak.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Meter {
            $($(#[doc = $meaning] $variant,)*)*
        }

        impl Meter {
            /// Every one.
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            /// The name that tools show.
            pub fn name(self) -> &'static str {
                [$($($name,)*)*][self as usize]
            }

            /// The name of its peak, if it is a level.
            pub fn peak_name(self) -> Option<&'static str> {
                [$($([$($peak)?].first().copied(),)*)*][self as usize]
            }

            /// The name of the group that it belongs to.
            pub fn topic(self) -> &'static str {
                [$($(($topic, $name).0,)*)*][self as usize]
            }

            /// What it measures, in a sentence.
            pub fn meaning(self) -> &'static str {
                [$($($meaning,)*)*][self as usize]
            }
        }
    };
}

meters! {
    "matching" {
        Posted "posted_queue_length" peak "posted_queue_peak" "Receives that wait for a message."
        Unexpected "unexpected_queue_length" peak "unexpected_queue_peak" "Messages that wait for a receive."
        UnmatchedBytes "unmatched_bytes" peak "unmatched_bytes_peak"
            "Bytes that unexpected messages take of HEADWAY_UNMATCHED_LIMIT, bookkeeping included."
        CreditStalls "credit_stalls" "Sends that had no credit, and so waited for their receiver to fetch them."
    }
    "traffic" {
        ShmMessages "shm_messages_sent" "Messages sent through shared memory."
        ShmBytes "shm_bytes_sent" "Bytes of the messages sent through shared memory."
        TcpMessages "tcp_messages_sent" "Messages sent by tcp."
        TcpBytes "tcp_bytes_sent" "Bytes of the messages sent by tcp."
        VerbsMessages "verbs_messages_sent" "Messages sent by verbs."
        VerbsBytes "verbs_bytes_sent" "Bytes of the messages sent by verbs."
        EagerMessages "eager_messages_sent" "Messages sent together with their payload."
        EagerBytes "eager_bytes_sent" "Bytes of the messages sent together with their payload."
        RendezvousMessages "rendezvous_messages_sent" "Messages that were announced, for the receiver to pull."
        RendezvousBytes "rendezvous_bytes_sent" "Bytes of the messages that were announced."
        MessagesArrived "messages_arrived" "Messages that have arrived, or whose announcements have."
        BytesArrived "bytes_arrived" "Bytes of the messages that have arrived or have been announced."
        WindowFrames "window_frames_arrived" "Frames of one-sided operations that have arrived."
        WindowBytes "window_bytes_arrived" "Bytes of the frames of one-sided operations that have arrived."
        PartitionFrames "partition_frames_arrived" "Frames of partitioned operations that have arrived."
        PartitionBytes "partition_bytes_arrived" "Bytes of the frames of partitioned operations that have arrived."
        Registrations "registrations" "Times that memory was registered with an RDMA device."
        RegisteredBytes "registered_bytes" "Bytes of those registrations."
    }
    "progress" {
        HelperTurns "helper_turns" "Times that the helper thread took over from the program."
        HelperRounds "helper_rounds" "Rounds of progress in which the helper or a dedicated core did some work."
        Sleeps "sleeps" "Times that a blocked call went to sleep."
    }
}
