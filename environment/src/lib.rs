//! Private directories and prepared agent homes for supermux.
