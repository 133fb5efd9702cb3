<?xml version="1.0" encoding="UTF-8"?>
{#- TrackMate's reader fails without the three filter elements, empty though they are, and takes
    no default for a display setting that is left out. #}
<TrackMate version="7.0.0">
<Log>Tracked by cytoloop, in the stream: {{ stream }}
</Log>
<Model spatialunits="{{ length_unit }}" timeunits="{{ time_unit }}">
<FeatureDeclarations>
{% for group, features in declarations.items() %}
<{{ group }}>
{% for feature in features %}
<Feature feature="{{ feature.key }}" name="{{ feature.name }}" shortname="{{ feature.name }}" dimension="{{ feature.dimension }}" isint="{{ feature.whole | lower }}"/>
{% endfor %}
</{{ group }}>
{% endfor %}
</FeatureDeclarations>
<AllSpots nspots="{{ spot_count }}">
{% for text in spots %}{{ text | safe }}{% endfor %}
</AllSpots>
<AllTracks>
{% for text in tracks %}{{ text | safe }}{% endfor %}
</AllTracks>
<FilteredTracks>
{% for track in range(track_count) %}
<TrackID TRACK_ID="{{ track }}"/>
{% endfor %}
</FilteredTracks>
</Model>
<Settings>
<ImageData filename="{{ filename }}" folder="{{ folder }}" width="{{ width }}" height="{{ height }}" nslices="1" nframes="{{ frames }}" pixelwidth="{{ scale }}" pixelheight="{{ scale }}" voxeldepth="1.0" timeinterval="{{ interval }}"/>
<BasicSettings xstart="0" xend="{{ width - 1 }}" ystart="0" yend="{{ height - 1 }}" zstart="0" zend="0" tstart="0" tend="{{ frames - 1 }}"/>
<DetectorSettings DETECTOR_NAME="MANUAL_DETECTOR" RADIUS="{{ radius }}"/>
<InitialSpotFilter feature="QUALITY" value="0.0" isabove="true"/>
<SpotFilterCollection/>
<TrackerSettings TRACKER_NAME="MANUAL_TRACKER"/>
<TrackFilterCollection/>
<AnalyzerCollection><SpotAnalyzers/><EdgeAnalyzers/><TrackAnalyzers/></AnalyzerCollection>
</Settings>
<GUIState state="ConfigureViews"/>
<DisplaySettings>{
"name": "cytoloop",
"spotVisible": true, "spotDisplayedAsRoi": true, "spotDisplayRadius": 1.0, "spotShowName": false,
"spotFilled": false, "spotTransparencyAlpha": 1.0, "spotUniformColor": "86, 180, 233, 255",
"spotColorByType": "TRACKS", "spotColorByFeature": "TRACK_INDEX",
"spotMin": 0.0, "spotMax": {{ track_count }},
"trackVisible": true, "trackDisplayMode": "LOCAL_BACKWARD", "fadeTracks": true, "fadeTrackRange": 30,
"trackUniformColor": "240, 228, 66, 255",
"trackColorByType": "TRACKS", "trackColorByFeature": "TRACK_INDEX",
"trackMin": 0.0, "trackMax": {{ track_count }},
"colormap": "Jet", "highlightColor": "255, 255, 255, 255",
"undefinedValueColor": "0, 0, 0, 255", "missingValueColor": "128, 128, 128, 255",
"limitZDrawingDepth": false, "drawingZDepth": 10.0, "useAntialiasing": true,
"font": {"name": "Arial", "style": 1, "size": 12}, "lineThickness": 1.0, "selectionLineThickness": 3.0,
"trackschemeBackgroundColor1": "225, 225, 225, 255", "trackschemeBackgroundColor2": "245, 245, 245, 255",
"trackschemeForegroundColor": "0, 0, 0, 255", "trackschemeDecorationColor": "0, 0, 0, 255",
"trackschemeFillBox": false
}</DisplaySettings>
</TrackMate>
