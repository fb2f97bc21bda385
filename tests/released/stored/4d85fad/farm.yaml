format: 1
boards:
  - name: camera-1
    board: hw/camera
    probe: "066DFF343433464757233430"
    port: /dev/ttyACM0
    flasher:
      command: [st-flash, --serial, "{probe}", --reset, write, "{bin}", "{address}"]
      reset: [st-flash, --serial, "{probe}", reset]
  - {name: emulated, board: nucleo-u575zi, renode: true}
