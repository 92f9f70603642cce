; Installs for one user, with no administrator. `build` sets VERSION, APP and OUT.

Target amd64-unicode
SetCompressor lzma
RequestExecutionLevel user
ManifestDPIAware true
Name "stemsep"
OutFile "${OUT}"
InstallDir "$LOCALAPPDATA\Programs\stemsep"

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh

!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\stemsep"
!define FILE_TYPE "stemsep.audio"
!define WINDOW "$INSTDIR\python\Scripts\stemsep-gui.exe"
!define WHEEL "$INSTDIR\stemsep-${VERSION}-py3-none-any.whl"

!define MUI_ICON "${APP}/stemsep.ico"
!define MUI_UNICON "${APP}/stemsep.ico"
!define MUI_FINISHPAGE_RUN "${WINDOW}"
; There is no page for the folder, since the uninstaller empties it.
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro EachSuffix ACTION
    !insertmacro ${ACTION} .aac
    !insertmacro ${ACTION} .aif
    !insertmacro ${ACTION} .aiff
    !insertmacro ${ACTION} .flac
    !insertmacro ${ACTION} .m3u
    !insertmacro ${ACTION} .m3u8
    !insertmacro ${ACTION} .m4a
    !insertmacro ${ACTION} .mp3
    !insertmacro ${ACTION} .ogg
    !insertmacro ${ACTION} .opus
    !insertmacro ${ACTION} .wav
    !insertmacro ${ACTION} .wma
!macroend

; "Open with" only: the user's default player stays.
!macro Offer SUFFIX
    WriteRegStr HKCU "Software\Classes\${SUFFIX}\OpenWithProgids" "${FILE_TYPE}" ""
!macroend

!macro Withdraw SUFFIX
    DeleteRegValue HKCU "Software\Classes\${SUFFIX}\OpenWithProgids" "${FILE_TYPE}"
!macroend

!macro RemovePython
    ; A library that is in use cannot be opened for writing.
    ${DoWhile} ${FileExists} "$INSTDIR\python\python3??.dll"
        FindFirst $0 $1 "$INSTDIR\python\python3??.dll"
        FindClose $0
        ClearErrors
        FileOpen $0 "$INSTDIR\python\$1" a
        ${IfNot} ${Errors}
            FileClose $0
            ${Break}
        ${EndIf}
        ${If} ${Cmd} `MessageBox MB_RETRYCANCEL "stemsep is running. Close it first." /SD IDCANCEL IDCANCEL`
            Abort "stemsep is running, so nothing was changed."
        ${EndIf}
    ${Loop}
    RMDir /r "$INSTDIR\python"
    RMDir /r "$INSTDIR\licenses"
!macroend

Section
    !insertmacro RemovePython
    SetOutPath "$INSTDIR"
    File /r "${APP}/*"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName "stemsep"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayIcon "$INSTDIR\stemsep.ico"
    WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoModify 1
    WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoRepair 1

    nsExec::ExecToLog '"$INSTDIR\python\python.exe" -m pip --isolated install --no-index --no-deps --no-warn-script-location "${WHEEL}"'
    Pop $0
    ${If} $0 != 0
        Abort "stemsep could not be set up; the details say why."
    ${EndIf}
    Delete "${WHEEL}"

    SetOutPath "$PROFILE" ; the shortcuts start there
    CreateShortcut "$SMPROGRAMS\stemsep.lnk" "${WINDOW}" "" "$INSTDIR\stemsep.ico"
    CreateShortcut "$SMPROGRAMS\stemsep command line.lnk" "$SYSDIR\cmd.exe" '/k set "PATH=$INSTDIR\python\Scripts;%PATH%" && stemsep --help'

    WriteRegStr HKCU "Software\Classes\${FILE_TYPE}\Application" ApplicationName "stemsep"
    WriteRegStr HKCU "Software\Classes\${FILE_TYPE}\Application" ApplicationIcon "$INSTDIR\stemsep.ico"
    WriteRegStr HKCU "Software\Classes\${FILE_TYPE}\shell\open\command" "" '"${WINDOW}" "%1"'
    !insertmacro EachSuffix Offer
    ${RefreshShellIcons}
SectionEnd

; Stems, settings and downloaded models are elsewhere, and stay.
Section Uninstall
    !insertmacro RemovePython
    !insertmacro EachSuffix Withdraw
    DeleteRegKey HKCU "Software\Classes\${FILE_TYPE}"
    DeleteRegKey HKCU "${UNINSTALL_KEY}"
    Delete "$SMPROGRAMS\stemsep.lnk"
    Delete "$SMPROGRAMS\stemsep command line.lnk"
    Delete "${WHEEL}"
    Delete "$INSTDIR\LICENSE"
    Delete "$INSTDIR\NOTICES.md"
    Delete "$INSTDIR\stemsep.ico"
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR"
SectionEnd
