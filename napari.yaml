name: napari-vocalclust
display_name: Vocalclust
categories: [Annotation, Segmentation, IO]
contributions:
  commands:
    - id: napari-vocalclust.workbench
      title: Open the Vocalclust workbench
      python_name: napari_vocalclust.plugin.window:WorkbenchWidget
    - id: napari-vocalclust.segmentation
      title: Find vocalizations
      python_name: napari_vocalclust.plugin.window:SegmentationWidget
    - id: napari-vocalclust.clustering
      title: Cluster vocalizations
      python_name: napari_vocalclust.plugin.window:ClusteringWidget
    - id: napari-vocalclust.blobs
      title: Threshold blobs
      python_name: napari_vocalclust.plugin.window:BlobWidget
    - id: napari-vocalclust.compare
      title: Compare labelings
      python_name: napari_vocalclust.plugin.window:CompareWidget
    - id: napari-vocalclust.read_project
      title: Open a Vocalclust project
      python_name: napari_vocalclust.plugin.readers:project_reader
    - id: napari-vocalclust.read_audio
      title: Open recordings as spectrograms
      python_name: napari_vocalclust.plugin.readers:audio_reader
    - id: napari-vocalclust.read_annotations
      title: Open annotations of recordings
      python_name: napari_vocalclust.plugin.readers:annotation_reader
    - id: napari-vocalclust.sample
      title: Open a synthetic bird
      python_name: napari_vocalclust.plugin.readers:sample
    - id: napari-vocalclust.write_project
      title: Vocalclust project, a whole copy
      python_name: napari_vocalclust.plugin.writers:write_project
    - id: napari-vocalclust.write_csv
      title: Vocalclust table of segments
      python_name: napari_vocalclust.plugin.writers:write_csv
    - id: napari-vocalclust.write_raven
      title: Raven selection table
      python_name: napari_vocalclust.plugin.writers:write_raven
    - id: napari-vocalclust.write_audacity
      title: Audacity label tracks
      python_name: napari_vocalclust.plugin.writers:write_audacity
    - id: napari-vocalclust.write_textgrid
      title: Praat TextGrids
      python_name: napari_vocalclust.plugin.writers:write_textgrid
    - id: napari-vocalclust.write_notmat
      title: evsonganaly files
      python_name: napari_vocalclust.plugin.writers:write_notmat
    - id: napari-vocalclust.write_whisperseg
      title: WhisperSeg JSON
      python_name: napari_vocalclust.plugin.writers:write_whisperseg
    - id: napari-vocalclust.write_das
      title: DAS annotations
      python_name: napari_vocalclust.plugin.writers:write_das
    - id: napari-vocalclust.write_generic_seq
      title: crowsetta and vak generic-seq
      python_name: napari_vocalclust.plugin.writers:write_generic_seq
    - id: napari-vocalclust.write_wav
      title: Folder with a WAV per segment
      python_name: napari_vocalclust.plugin.writers:write_wav
    - id: napari-vocalclust.write_npz
      title: Features and embedding
      python_name: napari_vocalclust.plugin.writers:write_npz
    - id: napari-vocalclust.write_hdf5
      title: HDF5 for the paper's app
      python_name: napari_vocalclust.plugin.writers:write_hdf5

  widgets:
    - {command: napari-vocalclust.workbench, display_name: Workbench, default_dock_area: left}
    - {command: napari-vocalclust.segmentation, display_name: Segmentation, default_dock_area: left, tabify: true}
    - {command: napari-vocalclust.clustering, display_name: Clustering, default_dock_area: left, tabify: true}
    - {command: napari-vocalclust.blobs, display_name: Blob thresholding, default_dock_area: left, tabify: true}
    - {command: napari-vocalclust.compare, display_name: Comparison, default_dock_area: left, tabify: true}

  menus:
    napari/layers/annotate:
      - command: napari-vocalclust.workbench

  sample_data:
    - {command: napari-vocalclust.sample, key: synthetic-bird, display_name: Synthetic bird}

  readers:
    - command: napari-vocalclust.read_project
      filename_patterns: ["*.vocalclust"]
    - command: napari-vocalclust.read_audio
      accepts_directories: true
      filename_patterns:
        ["*.aif", "*.aifc", "*.aiff", "*.au", "*.avr", "*.bwf", "*.caf", "*.cbin", "*.flac", "*.ircam", "*.mp3",
         "*.mpc2k", "*.nist", "*.oga", "*.ogg", "*.opus", "*.paf", "*.pvf", "*.rf64", "*.sd2", "*.sds", "*.sph",
         "*.svx", "*.voc", "*.w64", "*.wav", "*.wave", "*.wavex", "*.wve", "*.xi"]
    - command: napari-vocalclust.read_annotations
      filename_patterns:
        ["*.csv", "*.tsv", "*.tab", "*.txt", "*.xlsx", "*.textgrid", "*.not.mat", "*.json", "*.h5", "*.hdf5"]

  # A writer is offered only if it takes every layer being saved, so these take any layer and pass over others' layers.
  writers:
    # Naming fewer types makes this the first choice of Save All Layers.
    - command: napari-vocalclust.write_project
      display_name: project
      filename_extensions: [.vocalclust]
      layer_types: [image+, points+, shapes+, vectors*]
    - command: napari-vocalclust.write_project
      display_name: project, a whole copy
      filename_extensions: [.vocalclust]
      layer_types: &any [image*, labels*, points*, shapes*, surface*, tracks*, vectors*]
    - command: napari-vocalclust.write_csv
      display_name: table of segments
      filename_extensions: [.csv]
      layer_types: *any
    - command: napari-vocalclust.write_raven
      display_name: Raven selection table
      filename_extensions: [.txt]
      layer_types: *any
    - command: napari-vocalclust.write_audacity
      display_name: Audacity label tracks
      filename_extensions: [.txt]
      layer_types: *any
    - command: napari-vocalclust.write_textgrid
      display_name: Praat TextGrids
      filename_extensions: [.TextGrid]
      layer_types: *any
    - command: napari-vocalclust.write_notmat
      display_name: evsonganaly files
      filename_extensions: [.mat]
      layer_types: *any
    - command: napari-vocalclust.write_whisperseg
      display_name: WhisperSeg JSON
      filename_extensions: [.json]
      layer_types: *any
    - command: napari-vocalclust.write_das
      display_name: DAS annotations
      filename_extensions: [.csv]
      layer_types: *any
    - command: napari-vocalclust.write_generic_seq
      display_name: crowsetta and vak generic-seq
      filename_extensions: [.csv]
      layer_types: *any
    - command: napari-vocalclust.write_wav
      display_name: Folder with a WAV per segment
      filename_extensions: [.clips]
      layer_types: *any
    - command: napari-vocalclust.write_npz
      display_name: Features and embedding
      filename_extensions: [.npz]
      layer_types: *any
    - command: napari-vocalclust.write_hdf5
      display_name: HDF5 for the paper's app
      filename_extensions: [.h5]
      layer_types: *any
