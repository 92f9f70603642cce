"""What to separate, and where the results go.

    settings = load_settings()
    tracks = find_tracks(paths, settings.out)  # or [Track(path), ...], or from watch_folder
    steps = plan(tracks, settings, engine.models, Watcher())
    results = run_batch(steps, engine, Listener())  # in the tracks' order, with their outputs

A step is a `Job`, or the `Result` of a track that is finished or cannot be done. `run_job` does
one job. A caller that keeps the store's entry uses its halves, `fill_entry` and `export_entry`.

The modules, by subject:

    choices      settings, text
    tracks       inputs, playlists (reads M3U), watch
    planning     plan, job, naming, resume, records, fingerprint
    running      batch, run, separate, awake, disks, apart
    writing      formats, export, stem_export, stem_writing, publish
    Stem files   pack, unpack
    Traktor      conversion (finds a playlist's tracks), playlist_export (writes NML and M3U8)
    listening    keeping, stems, mixdown
"""
