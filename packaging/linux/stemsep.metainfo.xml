<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>local.stemsep.stemsep</id>
  <name>stemsep</name>
  <summary>Split music into drums, bass, other and vocals</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>GPL-3.0-or-later</project_license>
  <description>
    <p>
      Drop in tracks, folders or playlists, and stemsep separates them on your own computer, on the
      graphics card or the processor. Listen to each stem, mix them, and export audio files or Stem
      files for Traktor.
    </p>
    <p>The model is downloaded once, on first use.</p>
  </description>
  <launchable type="desktop-id">stemsep.desktop</launchable>
  <provides>
    <binary>stemsep</binary>
    <binary>stemsep-gui</binary>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
