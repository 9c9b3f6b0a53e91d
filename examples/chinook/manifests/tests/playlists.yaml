apiVersion: capgate/v1
kind: Test
name: playlists
caller: {user: jane, client: support-agent}
capability: chinook.playlist.add_track
rows:
  chinook/playlist: [{id: 1}]
  chinook/track: [{id: 1}, {id: 2}]
  chinook/playlist_track: [{playlist_id: 1, track_id: 1}]
cases:
  - name: a track is added
    recordId: 1
    arguments: {track_id: 2}
    expect: SUCCESS
    then:
      chinook/playlist_track: [{playlist_id: 1, track_id: 2}]
  - name: a track is not added twice
    recordId: 1
    arguments: {track_id: 1}
    expect: PRECONDITION_FAILED
    rule: not-listed
  - name: the track must exist
    recordId: 1
    arguments: {track_id: 9}
    expect: PRECONDITION_FAILED
    rule: known-track
