"""A stand-in for Micro-Manager's Java server, in front of a real MMCore.

It speaks PyJavaZ's wire protocol to the unmodified pycromanager client, and offers only methods
that the Java core has. As in the window's Live mode, a peek's tags say nothing of devices.
"""

import itertools
import json
import sys
import threading
from collections import Counter
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pymmcore
import zmq

from support.waiting import wait_until

STRING = "java.lang.String"
CORE, STUDIO, MANAGER = "mmcorej.CMMCore", "org.micromanager.Studio", "AcquisitionManager"
METHODS = {
    CORE: {
        "deviceBusy": [STRING],
        "getAPIVersionInfo": [],
        "getBytesPerPixel": [],
        "getCameraChannelName": ["long"],
        "getCameraDevice": [],
        "getChannelGroup": [],
        "getCurrentConfigFromCache": [STRING],
        "getImage": ["long"],
        "getImageHeight": [],
        "getImageWidth": [],
        "getLoadedDevices": [],
        "getNBeforeLastTaggedImage": ["long"],
        "getNumberOfCameraChannels": [],
        "getNumberOfComponents": [],
        "getPixelSizeUm": [],
        "getProperty": [STRING, STRING],
        "getRemainingImageCount": [],
        "getXPosition": [],
        "getXYStageDevice": [],
        "getYPosition": [],
        "hasProperty": [STRING, STRING],
        "isContinuousFocusEnabled": [],
        "isSequenceRunning": [],
        "setXYPosition": ["double", "double"],
        "snapImage": [],
        "waitForDevice": [STRING],
    },
    STUDIO: {"acquisitions": []},
    MANAGER: {"isAcquisitionRunning": []},
    "mmcorej.TaggedImage": {},
    "mmcorej.StrVector": {"size": [], "get": ["int"]},
}
# By bytes a pixel and components: Java's name for the pixels, and for their array.
PIXELS = {
    (1, 1): ("GRAY8", "byte"),
    (2, 1): ("GRAY16", "short"),
    (4, 1): ("GRAY32", "float"),
    (4, 4): ("RGB32", "byte"),
    (8, 4): ("RGB64", "short"),
}


def java_object(java_class, **members):
    return SimpleNamespace(java_class=java_class, **members)


class JavaBridge:
    def __init__(self, core, has_window=True):
        self.core, self.has_window = core, has_window
        self.port = None
        self.acquiring = False
        self.objects = {}
        self.calls = Counter()
        self.stalled = False
        self.unanswered = None  # the request that it has stalled on
        self.overreads = 0  # peeks past an image's end, each of which may crash the real one
        self._codes = itertools.count()
        self.start()

    def start(self):
        """Come up, on the same port as before and with none of the old objects."""
        socket = zmq.Context.instance().socket(zmq.REP)
        socket.linger = 0
        # Below the ports that the system hands out, one of which could take it while it is down.
        ports = (self.port, self.port + 1) if self.port else (20_000, 30_000)

        def bind():
            with suppress(zmq.ZMQBindError):  # a socket that was just closed lets go in a moment
                return socket.bind_to_random_port("tcp://127.0.0.1", *ports)

        self.port = wait_until(bind)
        self.objects.clear()
        self._dying = threading.Event()
        self._thread = threading.Thread(target=self._serve, args=(socket,), daemon=True)
        self._thread.start()

    def close(self):
        self._dying.set()
        self._thread.join()

    def _serve(self, socket):
        with socket:
            while not self._dying.is_set():
                if socket.poll(50):
                    request = json.loads(socket.recv().decode("iso-8859-1"))
                    while self.stalled and not self._dying.wait(0.05):
                        self.unanswered = request
                    try:
                        reply, *parts = self._answer(request)
                    except Exception as error:
                        trace = f"java.lang.Exception: {error}\nmmcorej.MMCoreJJNI(Native Method)"
                        reply, parts = {"type": "exception", "value": trace}, []
                    socket.send_multipart([json.dumps(reply).encode(), *parts])

    def _answer(self, request):
        match request["command"]:
            case "connect":
                return [{"type": "none", "version": "5.1.0"}]
            case "get-constructors":
                return [{"type": "none", "api": [{"name": request["classpath"], "arguments": []}]}]
            case "constructor":
                return self._encode(self._construct(request["classpath"]))
            case "destructor":
                self.objects.pop(request["hash-code"], None)
                return self._encode(None)
        self.calls[request["name"]] += 1
        member = getattr(self.objects[request["hash-code"]], request["name"])
        is_call = request["command"] == "run-method"
        return self._encode(member(*request["arguments"]) if is_call else member)

    def _construct(self, java_class):
        if java_class == STUDIO:
            assert self.has_window, "no Studio in headless mode"
            manager = java_object(MANAGER, isAcquisitionRunning=lambda: self.acquiring)
            return java_object(STUDIO, acquisitions=lambda: manager)
        own = {"getNBeforeLastTaggedImage": self._tagged_image, "getImage": self._snapped_image}
        return java_object(
            CORE, **{name: own.get(name) or getattr(self.core, name) for name in METHODS[CORE]}
        )

    def _snapped_image(self, camera):
        # pymmcore-plus would turn colour into R, G and B; Java does not.
        return self.core.getImage(camera, fix=False)

    def _tagged_image(self, back):
        core, metadata = self.core, pymmcore.Metadata()
        pixels = core.getNBeforeLastImageMD(back, metadata)
        tags = {key: metadata.GetSingleTag(key).GetValue() for key in metadata.GetKeys()}
        self.overreads += pixels.size > int(tags["Width"]) * int(tags["Height"])
        group = core.getChannelGroup()
        tags |= {
            "Width": core.getImageWidth(),
            "Height": core.getImageHeight(),
            "PixelType": self._pixel_type()[0],
            "PixelSizeUm": core.getPixelSizeUm(True),
            "Binning": str(core.getProperty(core.getCameraDevice(), "Binning")),
            "Channel": (group and core.getCurrentConfigFromCache(group)) or "Default",
        }
        return java_object("mmcorej.TaggedImage", pix=pixels, tags=tags)

    def _pixel_type(self):
        return PIXELS[self.core.getBytesPerPixel(), self.core.getNumberOfComponents()]

    def _encode(self, value):
        match value:
            case None:
                return [{"type": "none"}]
            case str():
                return [{"type": "string", "value": value}]
            case int() | float():
                return [{"type": "primitive", "value": value}]
            case dict():
                return [{"type": "object", "class": "JSONObject", "value": json.dumps(value)}]
            case tuple():
                size, get = value.__len__, value.__getitem__
                return self._encode(java_object("mmcorej.StrVector", size=size, get=get))
            case np.ndarray():
                head = {"type": f"{self._pixel_type()[1]}-array", "value": "[B@1f"}
                return [head, (0x1F).to_bytes(4, sys.byteorder), value.tobytes()]
        code, name = str(next(self._codes)), value.java_class
        self.objects[code] = value
        description = {
            "type": "unserialized-object",
            "class": name,
            "hash-code": code,
            "port": self.port,
            "interfaces": [name],
            "fields": [] if METHODS[name] else ["pix", "tags"],
            "api": [
                {"name": method, "return-type": "java.lang.Object", "arguments": arguments}
                for method, arguments in METHODS[name].items()
            ],
        }
        return [description]
